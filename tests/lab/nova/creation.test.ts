import assert from "node:assert/strict";
import { BASE, Project } from "../../support/nova";
import { uniqueName } from "../../support/scratch";
import { until } from "../../support/wait";

describe("creating a NovaServer", () => {
  const lab = new Project();
  afterEach(() => lab.clear());

  it("boots from a volume on a given port and address, and takes only the volume with it", async () => {
    const [isolated] = await lab.list("networks", { name: "isolated" });
    const port = await lab.make("ports", { network_id: isolated.id, name: uniqueName("port") });
    const fixedIp = `fd00:10::${uniqueName("").slice(1, 5)}:1`.toUpperCase();
    const subject = lab.subject();
    const networks = [{ port: port.name }, { network: "private", fixedIp }];
    const args = { ...BASE, networks, bootVolume: { sizeGiB: 3, type: "__DEFAULT__" } };
    await subject.up(args);

    const [{ id: volumeId }] = (await lab.server(subject.id))["os-extended-volumes:volumes_attached"];
    const { size, bootable, volume_image_metadata } = await lab.volume(volumeId);
    assert.deepEqual([size, bootable, volume_image_metadata.image_name], [3, "true", "base"]);
    assert.equal(subject.outputs.ipAddress, port.fixed_ips[0].ip_address);
    assert.equal(
      (await lab.list("ports", { fixed_ips: `ip_address=${subject.outputs.privateIps[1]}` })).length,
      1,
    );
    assert.equal(await subject.refresh(), "same");

    const { deleteFirst, warnings } = await subject.preview({ ...args, userData: "#!/bin/sh" });
    assert.ok(deleteFirst);
    assert.match(warnings, new RegExp(`destroys the volume ${volumeId}`));
    await assert.rejects(subject.up(args, { replace: true }), /port .* is taken/);

    const { id } = subject;
    await subject.destroy();
    assert.deepEqual([await lab.volume(volumeId), await lab.parts(id)], [undefined, []]);
    assert.equal((await lab.port(port.id)).device_id, "");
  });

  it("warns of a script that the guest would take for one line", async () => {
    const { warnings } = await lab.subject().preview({ ...BASE, userData: "#!/bin/sh\rtrue\r" });
    assert.match(warnings, /userData ends its lines with CR alone/);
  });

  it("names a boot volume that outlives a server which someone else deleted", async () => {
    const subject = lab.subject();
    await subject.up({ ...BASE, bootVolume: { sizeGiB: 1 } });
    const [{ id: volumeId }] = (await lab.server(subject.id))["os-extended-volumes:volumes_attached"];
    const keep = { volumeAttachment: { volumeId, delete_on_termination: false } };
    const version = { "openstack-api-version": "compute 2.85" };
    await lab.call(
      "compute",
      "PUT",
      `/servers/${subject.id}/os-volume_attachments/${volumeId}`,
      keep,
      version,
    );
    lab.deleteLater("volume", `/volumes/${volumeId}`);
    await lab.removeServer(subject.id);

    const { state } = subject;
    assert.equal(await subject.refresh(), "gone");
    assert.match(subject.warnings, new RegExp(`volume delete ${volumeId}`));
    subject.state = state;
    await subject.destroy();
    assert.match(subject.warnings, new RegExp(`volume delete ${volumeId}`));
    assert.equal((await lab.volume(volumeId)).status, "available");
  });

  it("waits for a host's metadata, then for an address, and with deleteOnFailure leaves nothing", async () => {
    const subject = lab.subject();
    const waits = {
      waitForMetadata: { automation: "done" },
      ignoreCidrs: ["0.0.0.0/0"],
      deleteOnFailure: true,
    };
    const said = (text) => until(text, async () => subject.said("progress").includes(text));
    const failing = subject.up({ ...BASE, ...waits, floatingIp: { pool: "public" } });
    await Promise.race([failing, said("waiting for the metadata automation")]);
    const [id] = await lab.idsNamed(subject.name);
    await lab.call("compute", "POST", `/servers/${id}/metadata`, { metadata: { automation: "done" } });
    await Promise.race([
      failing,
      said("waiting for an IPv4 address outside ignoreCidrs; the server has 203.0.113."),
    ]);
    assert.equal((await lab.parts(id)).length, 2);

    await new Project("lab-admin").act(id, { "os-resetState": { state: "error" } });
    await assert.rejects(failing, /in ERROR/);
    assert.deepEqual([subject.state, await lab.server(id), await lab.parts(id)], [undefined, undefined, []]);
  });

  it("with deleteOnFailure, leaves no boot volume after a failed build", async () => {
    const image = await lab.makeImage(uniqueName("image"));
    const subject = lab.subject();
    const failing = { metadata: { lab_fail_build: "no luck" }, deleteOnFailure: true };
    const args = { ...BASE, ...failing, image: image.id, bootVolume: { sizeGiB: 1 } };
    await assert.rejects(subject.up(args), /ERROR: .*no luck/);
    const { volumes } = await lab.call("volume", "GET", "/volumes/detail");
    assert.deepEqual(
      volumes.filter((one) => one.volume_image_metadata?.image_id === image.id),
      [],
    );
    assert.deepEqual([subject.state, await lab.idsNamed(subject.name)], [undefined, []]);
  });

  it("with deleteOnFailure, deletes a server whose deadline has passed", async () => {
    const subject = lab.subject();
    const args = { ...BASE, waitForMetadata: { never: "set" }, deleteOnFailure: true };
    await assert.rejects(subject.timeOut(args, /waiting for the metadata/), /customTimeouts/);
    assert.match(subject.warnings, /was deleted/);
    assert.deepEqual([subject.state, await lab.idsNamed(subject.name)], [undefined, []]);
  });
});
