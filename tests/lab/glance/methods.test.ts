import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { withImage } from "../../../provider/images";
import { behindProxy } from "../../support/behind-proxy";
import { digestOf, localFile, rawImage, useImageServer } from "../../support/images";
import { login, must } from "../../support/openstack";
import { labSetting } from "../../support/scratch";
import { assertNoTrace } from "../../support/wire";
import { operation } from "../../process/images/fetching";
import { ADMIN, assertHolds, idsNamed, imageOf, patch, useGlance } from "./glance";

describe("getting an image's data into Glance", () => {
  const { publish, pathOf, urlOf, newSubject } = useGlance();
  const outsider = useImageServer();
  const bytes = rawImage();
  let location: string;
  before(() => (location = publish(bytes, "disk.img")));

  async function made(args, expected = bytes) {
    const subject = newSubject();
    await subject.up(args);
    await assertHolds(subject.id, expected, { cloud: args.cloud });
    assert.deepEqual(await idsNamed(subject.name, { cloud: args.cloud }), [subject.id]);
    return subject;
  }

  /** A source that this machine has, and Glance gets a 404 for. */
  async function onlyInOurCache() {
    const source = { location: publish(bytes, "fleeting"), checksum: digestOf(bytes, "md5") };
    await withImage(source, operation(), async () => rmSync(pathOf("fleeting")));
    return source;
  }

  describe("by auto", () => {
    const wasFetchedByGlance = async ({ id }) =>
      (await must("image", "GET", `/images/${id}/tasks`)).tasks.length > 0;

    it("lets Glance fetch a plain URL whose digest it computes", async () => {
      const sums = publish(`MD5 (disk.img) = ${digestOf(bytes, "md5").toUpperCase()}\n`);
      for (const checksum of [undefined, sums])
        assert.ok(await wasFetchedByGlance(await made({ location, checksum })));
    });

    it("sends a local file, a compressed image and one with a SHA-256 through this machine", async () => {
      const packed = gzipSync(bytes);
      const sources = [
        { location: localFile(bytes) },
        { location: publish(packed), checksum: digestOf(packed, "sha512") },
        { location, checksum: publish(`${digestOf(bytes)}  disk.img\n`) },
      ];
      for (const source of sources) {
        const subject = await made(source);
        assert.equal(await wasFetchedByGlance(subject), false);
        assert.match(subject.said("progress"), /uploading 97.7 KiB of 97.7 KiB \(100%\)[^]*\ndone$/);
      }
    });

    it("keeps a URL's credentials from Glance, and out of state and messages", async () => {
      const subject = await made({
        location: `${location.replace("//", "//me:hush-hush@")}?token=hush-hush`,
      });
      assert.equal(await wasFetchedByGlance(subject), false);
      await assert.rejects(
        subject.up({ location: `${urlOf("missing")}?token=hush-hush` }),
        /missing\?…: .*404/,
      );
      assertNoTrace("hush-hush", subject.transcript);
    });

    it("takes over from Glance when it refuses the URL", async () => {
      const subject = await made({ location: outsider.publish(bytes).url });
      assert.match(subject.warnings, /refused to fetch.*through this machine/s);
    });

    it("takes over from Glance when its download fails", async () => {
      assert.match(
        (await made(await onlyInOurCache())).warnings,
        /could not import .*fleeting.*through this machine/s,
      );
    });

    it("uses only what the cloud offers and allows", async () => {
      const offering = (value: string[]) => (call: string) => {
        if (call === "GET /v2/info/import") return [200, { "import-methods": { value } }] as [number, object];
        return call === "PUT /v2/images/*/file" && value.length > 0
          ? ([403, { message: "No." }] as [number, object])
          : undefined;
      };
      assert.equal(
        (await behindProxy(offering([]), () => made({ location }))).outputs.importMethod,
        "upload",
      );
      await behindProxy(offering(["glance-direct"]), async () => {
        assert.equal((await made({ location })).outputs.importMethod, "glance-direct");
        await assert.rejects(
          newSubject().preview({ location, method: "web-download" }),
          /does not offer "web-download"/,
        );
      });
    });

    it("imports what a cloud may convert, and uploads it if that fails", async () => {
      execFileSync("qemu-img", ["create", "-f", "qcow2", pathOf("empty"), "1M"]);
      const qcow2 = readFileSync(pathOf("empty"));
      const args = { location: pathOf("empty") };
      assert.equal((await made(args, qcow2)).outputs.importMethod, "glance-direct");
      const subject = await behindProxy(
        (call) => (call === "PUT /v2/images/*/stage" ? [413, { message: "Staging is full" }] : undefined),
        () => made(args, qcow2),
      );
      assert.match(subject.warnings, /Staging is full.*Uploading it instead/);
    });

    it("takes over at once from a Glance that gives no sign of its failed download", async () => {
      const asInUssuri = async (call: string, forward): Promise<[number, object] | undefined> => {
        if (call === "GET /v2/images/*/tasks") return [404, { message: "Not found" }];
        if (call !== "GET /v2/images/*") return undefined;
        const [status, { os_glance_import_task, ...image }] = await forward();
        return [
          status,
          { ...image, ...("os_glance_failed_import" in image && { os_glance_failed_import: "" }) },
        ];
      };
      const source = await onlyInOurCache();
      assert.match(
        (await behindProxy(asInUssuri, () => made(source))).warnings,
        /import stopped.*through this machine/s,
      );
    });

    it("does not let Glance store a server's Content-Encoding", async () => {
      const intercept = (_, response) => void response.setHeader("content-encoding", "gzip");
      const bytes = rawImage();
      const args = {
        location: outsider.publish(gzipSync(bytes), { intercept }).url,
        checksum: digestOf(bytes, "md5"),
      };
      await assert.rejects(
        newSubject().preview({ ...args, method: "web-download" }),
        /method: .*Content-Encoding: gzip/,
      );
      assert.equal((await made(args, bytes)).warnings, "");
    });

    it("fills the stores that are asked for", async () => {
      const cases = [
        [location, ["first", "second"]],
        [localFile(bytes), ["first", "second"]],
        [localFile(bytes), ["second"]],
      ];
      for (const [location, stores] of cases) {
        const subject = await made({ location, stores });
        assert.deepEqual((await imageOf(subject.id)).stores.split(",").sort(), stores);
        assert.equal(await subject.refresh(), "same");
      }
    });

    it("stores a wrapped image as it is published", async () => {
      const packed = gzipSync(bytes);
      const subject = await made(
        { location: localFile(packed), containerFormat: "compressed", diskFormat: "qcow2" },
        packed,
      );
      assert.equal((await imageOf(subject.id)).container_format, "compressed");
    });
  });

  for (const method of ["web-download", "task", "upload", "glance-direct"]) {
    const cloud = method === "task" ? "lab-admin" : undefined;

    it(`by ${method} gives back the bytes of a real guest's image`, async () => {
      const guest = readFileSync(labSetting("LAB_TINY_IMAGE"));
      const checksum = digestOf(guest, "md5");
      const subject = await made({ cloud, method, location: publish(guest), checksum }, guest);
      const { owner, disk_format, os_hash_value } = await imageOf(subject.id, { cloud });
      assert.deepEqual([owner, disk_format], [(await login(cloud)).projectId, "qcow2"]);
      const { status, sizeBytes, md5, hash, importMethod } = subject.outputs;
      assert.deepEqual(
        [status, sizeBytes, md5, hash, importMethod],
        ["active", guest.length, checksum, os_hash_value, method],
      );
      await subject.destroy();
    });

    it(`by ${method} leaves no image on a mismatch, and gives both values`, async () => {
      const algorithm = method === "web-download" ? "sha256" : "sha512";
      const [subject, wrong] = [newSubject(), digestOf(Buffer.from("other"), algorithm)];
      const both = new RegExp(`expected ${algorithm}:${wrong}.*${digestOf(bytes, algorithm)}`);
      await assert.rejects(subject.up({ cloud, method, location, checksum: wrong, protected: true }), both);
      assert.deepEqual([subject.state, await idsNamed(subject.name, { cloud })], [undefined, []]);
    });

    it(`by ${method} makes one image when the reply to each step is lost`, async () => {
      const lost = new Set<string>();
      const loseFirstReply = async (call: string, forward) => {
        if (!/^(POST|PUT|PATCH) \/v2\//.test(call) || lost.has(call)) return undefined;
        lost.add(call);
        await forward();
        return "drop" as const;
      };
      const args = { cloud, method, location, checksum: digestOf(bytes), protected: true };
      const subject = await behindProxy(loseFirstReply, () => made(args));
      assert.equal((await imageOf(subject.id, { cloud })).protected, true);
      await subject.up({ ...args, protected: false });
      assert.ok(lost.size >= 2);
    });
  }

  describe("by task", () => {
    const args = () => ({ ...ADMIN, method: "task", location });
    const stuck = (answer) => (call: string) => (call === "GET /v2/tasks/*" ? answer : undefined);

    it("sends the format and the properties, and reports the task", async () => {
      const subject = await made({
        ...args(),
        importFromFormat: "raw",
        tags: ["t"],
        properties: { a: 1 },
        minDiskGiB: 2,
      });
      const task = await must("image", "GET", `/tasks/${subject.outputs.taskId}`, undefined, ADMIN);
      assert.deepEqual([task.input.import_from_format, task.result.image_id], ["raw", subject.id]);
      const { tags, a, min_disk } = await imageOf(subject.id, ADMIN);
      assert.deepEqual([tags, a, min_disk], [["t"], "1", 2]);
      assert.equal(await subject.refresh(), "same");
    });

    it("says that a task failed or was refused, and leaves nothing", async () => {
      const subject = newSubject();
      await assert.rejects(
        subject.up({ ...args(), ...(await onlyInOurCache()) }),
        /import task \S+ ended in failure: ./,
      );
      await assert.rejects(
        subject.up({ ...args(), location: outsider.publish(bytes).url }),
        /refused to fetch.*"auto"/,
      );
      assert.deepEqual([subject.state, await idsNamed(subject.name, ADMIN)], [undefined, []]);
    });

    it("gives the last status of a task that vanishes or takes too long, and then ends with one image", async () => {
      const subject = newSubject();
      const vanishing = behindProxy(stuck([404, { message: "No such task" }]), () => subject.up(args()));
      await assert.rejects(vanishing, /task \S+ has vanished. Its last status was (pending|processing)/);
      const late = newSubject();
      const slow = behindProxy(stuck([200, { id: "slow", status: "pending" }]), () =>
        late.timeOut(args(), /import task \S+ is pending/),
      );
      await assert.rejects(slow, /Gave up after \d+ s \(import task \S+ is pending\)/);
      for (const one of [subject, late]) {
        await one.up(args());
        assert.deepEqual(await idsNamed(one.name, ADMIN), [one.id]);
      }
    });

    it("tells a plain member the way out, in the preview", async () => {
      await assert.rejects(
        newSubject().preview({ method: "task", location }),
        /method: .*policy forbids.*"auto"/,
      );
    });
  });

  it("names the way out when Glance refuses the data, or has no room for it", async () => {
    const subject = newSubject();
    const args = { location, method: "upload" };
    // A fixed VHD has no header, and Glance's inspector takes it for raw. Zed has no inspector.
    const asVhd = newSubject().up({ ...args, diskFormat: "vhd" });
    if (process.env.LAB_PARTS?.includes("zed")) assert.equal((await asVhd).step, "create");
    else await assert.rejects(asVhd, /location: .*qemu-img convert.* 415/);
    await behindProxy(
      (call) => (call === "PUT /v2/images/*/file" ? [413, { message: "Over quota" }] : undefined),
      () => assert.rejects(subject.up(args), /location: Glance has no room.*Over quota/),
    );
    await subject.up(args);
    await assertHolds(subject.id, bytes);
    assert.deepEqual(await idsNamed(subject.name), [subject.id]);
  });

  it("does not take an image that Glance converted for a verified one, or for drift", async () => {
    const converting = async (call: string, forward) => {
      if (call !== "GET /v2/images/*") return undefined;
      const [status, image] = await forward();
      return [status, image.status === "active" ? { ...image, disk_format: "vdi" } : image] as [
        number,
        object,
      ];
    };
    await behindProxy(converting, async () => {
      const args = { location, diskFormat: "raw", checksum: digestOf(bytes, "md5") };
      const subject = await made(args);
      assert.match(subject.warnings, /converted .* to vdi.*through this machine/);
      assert.equal(await subject.refresh(), "same");
    });
  });

  it("ends with one whole image after kill -9 in an upload or a task", async () => {
    const large = rawImage(8 * 2 ** 20);
    const source = { location: publish(large) };
    const crashes: [object, RegExp][] = [
      [{ method: "upload" }, /^uploading/],
      [{ method: "glance-direct" }, /^uploading/],
      [{ method: "task", ...ADMIN }, /^(import task|made)/],
    ];
    for (const [how, at] of crashes) {
      const subject = newSubject();
      await subject.crash({ ...source, ...how }, at);
      await subject.up({ ...source, ...how });
      await assertHolds(subject.id, large, how);
      assert.deepEqual(await idsNamed(subject.name, how), [subject.id]);
    }
  });

  it("takes over a crashed run's image that has been hidden since", async () => {
    const subject = newSubject();
    await subject.crash({ location, method: "upload" });
    const [id] = await idsNamed(subject.name);
    await patch(id, [{ op: "replace", path: "/os_hidden", value: true }]);
    await subject.up({ location, method: "upload" });
    assert.match(subject.warnings, new RegExp(`Taking over the image ${id}`));
    const { images } = await must("image", "GET", "/images?os_hidden=true");
    const hidden = images.filter(({ name }) => name.startsWith(subject.name)).map((image) => image.id);
    assert.deepEqual([...hidden, ...(await idsNamed(subject.name))], [subject.id]);
  });

  it("replaces what a crashed run sent if the file has changed since", async () => {
    const [subject, path, changed] = [newSubject(), localFile(bytes), rawImage()];
    subject.engineIsAlive = false;
    await assert.rejects(subject.up({ location: path, protected: true }), /stopped answering/);
    writeFileSync(path, changed);
    subject.engineIsAlive = true;
    await subject.up({ location: path, protected: true });
    await subject.up({ location: path });
    await assertHolds(subject.id, changed);
    assert.deepEqual(await idsNamed(subject.name), [subject.id]);
  });
});
