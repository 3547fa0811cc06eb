import assert from "node:assert/strict";
import { must, show } from "../../support/openstack";
import { unknown } from "../../support/subject";
import { until } from "../../support/wait";
import { fixtures, idsNamed, removeBehindItsBack, runInside, small, volumesNamed } from "./containers";

const volumeOf = async (id: string) => (await show("volume", `/volumes/${id}`))?.volume;
const attachmentsOf = async (id: string) => (await volumeOf(id)).attachments.map((one) => one.server_id);
const sized = { mountPath: "/cache", volumeSizeGiB: 2 };

describe("a ZunContainer's mounts", () => {
  const make = fixtures();

  describe("of a given volume and a new one", () => {
    const subject = make.subject();
    let given, args, warnings;
    before(async () => {
      given = await make.volume();
      args = { ...small, mounts: [{ mountPath: "/data", volumeId: given.name }, sized] };
      ({ warnings } = await subject.up(args));
    });

    it("warns that Zun may format the given one, unless the mount allows that", async () => {
      assert.match(
        warnings,
        new RegExp(`^mounts\\[0\\]\\.volumeId: Zun formats .* ext4.*${given.id}.*allowFormat`),
      );
      const mounts = [{ ...args.mounts[0], allowFormat: true }, sized];
      assert.equal((await subject.preview({ ...args, mounts })).step, "same");
    });

    it("attaches each at its path", async () => {
      const [made] = await volumesNamed(subject.name);
      assert.equal(made.size, 2);
      assert.deepEqual(subject.outputs.volumeIds, { "/data": given.id, "/cache": made.id });
      assert.deepEqual(await attachmentsOf(given.id), [subject.id]);
      assert.deepEqual(await attachmentsOf(made.id), [subject.id]);
      assert.equal(await subject.refresh(), "same");
    });

    it("is not replaced when a volume's name gives way to its id", async () => {
      const mounts = [sized, { mountPath: "/data/", volumeId: given.id }];
      assert.equal((await subject.preview({ ...args, mounts })).step, "update");
    });

    it("warns of the volume that a replacement destroys, and points to volumeId", async () => {
      const { warnings, deleteFirst } = await subject.preview({ ...args, hostname: "other" });
      const made = subject.outputs.volumeIds["/cache"];
      assert.match(warnings, new RegExp(`destroys the 2 GiB volume ${made} at /cache .*volumeId`));
      assert.equal(deleteFirst, true);
      assert.doesNotMatch(warnings, /formats/, "it has mounted the given one already");
    });

    it("makes no container for a volume that is unknown or in use", async () => {
      const other = make.subject();
      const mounting = (volumeId) =>
        other.up({ ...small, mounts: [sized, { mountPath: "/data", volumeId }] });
      await assert.rejects(mounting("none"), /mounts\[1\]\.volumeId: no volume has the name or id "none"/);
      await assert.rejects(mounting(given.id), new RegExp(`is taken by ${subject.id}`));
      assert.deepEqual([await idsNamed(other.name), await volumesNamed(other.name)], [[], []]);
    });

    it("hands a volume that it made to its successor, files and all, only once the mark is off", async () => {
      const made = subject.outputs.volumeIds["/cache"];
      const kept = {
        ...args,
        mounts: [args.mounts[0], { mountPath: "/cache", volumeId: made }, { ...sized, mountPath: "/new" }],
      };
      await assert.rejects(
        subject.up(kept),
        /would be deleted with the old container.*unset --property pulumi_nonce/,
      );
      await must("volume", "DELETE", `/volumes/${made}/metadata/pulumi_nonce`);
      await runInside(subject.id, "echo given >/data/file; echo made >/cache/file");
      assert.equal((await subject.up(kept)).step, "replace");
      assert.equal(await runInside(subject.id, "cat /data/file /cache/file"), "given\nmade");
      assert.deepEqual(await attachmentsOf(made), [subject.id]);
    });

    it("deletes the volumes that it made, and frees the others", async () => {
      const { "/new": made, "/cache": kept } = subject.outputs.volumeIds;
      await subject.destroy();
      assert.equal(await volumeOf(made), undefined);
      for (const id of [given.id, kept]) assert.equal((await volumeOf(id)).status, "available");
      await must("volume", "DELETE", `/volumes/${kept}`);
    });
  });

  it("refuses a bootable volume, unless the mount allows formatting", async () => {
    const { id } = await make.volume();
    await must("volume", "POST", `/volumes/${id}/action`, { "os-set_bootable": { bootable: true } });
    const mounting = (allowFormat?: boolean) =>
      make.subject().preview({ ...small, mounts: [{ mountPath: "/data", volumeId: id, allowFormat }] });
    await assert.rejects(mounting(), /mounts\[0\]\.volumeId: the volume \S+ is bootable.*allowFormat/);
    assert.equal((await mounting(true)).warnings, "");
  });

  it("warns in the preview of a volume whose id is not known yet", async () => {
    const mounts = [true, undefined].map((allowFormat, index) => ({
      mountPath: `/${index}`,
      volumeId: unknown(),
      allowFormat,
    }));
    const { warnings } = await make.subject().preview({ ...small, mounts: [...mounts, sized] });
    assert.match(warnings, /^mounts\[1\]\.volumeId: Zun formats [^\n]*$/);
  });

  it("leaves no volume when no host is found", async () => {
    const subject = make.subject();
    await assert.rejects(
      subject.up({ ...small, mounts: [sized], availabilityZone: "nowhere" }),
      /not enough hosts/,
    );
    await subject.destroy();
    assert.deepEqual([await idsNamed(subject.name), await volumesNamed(subject.name)], [[], []]);
  });

  it("leaves no volume when Zun refuses the container", async () => {
    const subject = make.subject();
    await assert.rejects(
      subject.up({ ...small, mounts: [sized], cpu: 9999 }),
      /Zun: POST .* answered 400.*cpu/,
    );
    assert.deepEqual([subject.state, await volumesNamed(subject.name)], [undefined, []]);
  });

  it("waits for a backup of its volume to end, and then deletes the volume", async () => {
    const subject = make.subject();
    await subject.up({ ...small, mounts: [sized], running: false });
    const made = subject.outputs.volumeIds["/cache"];
    const reset = (status: string) =>
      must(
        "volume",
        "POST",
        `/volumes/${made}/action`,
        { "os-reset_status": { status } },
        { cloud: "lab-admin" },
      );
    await removeBehindItsBack(subject.id);
    await reset("backing-up");
    const destroying = subject.destroy();
    await Promise.race([
      destroying,
      until("it waits", async () => subject.said("progress").includes("is backing-up")),
    ]);
    await reset("available");
    await destroying;
    assert.equal(await volumeOf(made), undefined);
  });

  it("keeps a volume, and names it, when someone deletes the container", async () => {
    const subject = make.subject();
    await subject.up({ ...small, mounts: [sized], running: false });
    const made = subject.outputs.volumeIds["/cache"];
    await removeBehindItsBack(subject.id);
    assert.equal(await subject.refresh(), "gone");
    assert.ok(subject.warnings.includes(made));
    await must("volume", "DELETE", `/volumes/${made}`);
  });
});
