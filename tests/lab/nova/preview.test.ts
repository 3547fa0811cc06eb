import assert from "node:assert/strict";
import { BASE, Project } from "../../support/nova";
import { uniqueName } from "../../support/scratch";

describe("previewing a NovaServer", () => {
  const lab = new Project();
  const preview = (args) => lab.subject().preview({ ...BASE, ...args });
  const file = (index, content = "") => ({ path: `/etc/${index}`, content });
  after(() => lab.clear());

  for (const [what, args, problem] of [
    ["no image", { image: undefined }, /image: is required/],
    ["an unknown image", { image: 'no:such, "image"' }, /image: no image has the name or id/],
    ["an unknown flavor", { flavor: "huge" }, /flavor: no flavor .* Use one of: .*tiny/],
    ["an unknown network", { networks: [{ network: "nowhere" }] }, /networks\[0\].network: /],
    ["an unknown port", { networks: [{ network: "private" }, { port: "nowhere" }] }, /networks\[1\].port: /],
    ["no network, among several", { networks: undefined }, /networks: is needed.*private/],
    ["an unknown group", { securityGroups: ["default", "nobody"] }, /securityGroups\[1\]: /],
    ["an unknown volume", { volumes: ["nothing"] }, /volumes\[0\]: /],
    ["an unknown key pair", { keyName: "no/key" }, /keyName: this user has no key pair/],
    ["an unknown zone", { availabilityZone: "mars" }, /availabilityZone: .* Use one of: nova/],
    [
      "an unknown volume type",
      { bootVolume: { sizeGiB: 1, type: "gold" } },
      /bootVolume.type: no volume type/,
    ],
    [
      "a pool that is not external",
      { floatingIp: { pool: "private" } },
      /floatingIp.pool: .*Use one of: public/,
    ],
    ["someone else's floating IP", { floatingIp: { address: "192.0.2.1" } }, /has no floating IP 192.0.2.1/],
    ["too many files", { files: [1, 2, 3, 4, 5, 6].map((n) => file(n)) }, /files: .* at most 5/],
    [
      "too large a file",
      { files: [file(0), file(1, "é".repeat(3841))] },
      /files\[1\].content: .* 7680 bytes/,
    ],
  ] as const) {
    it(`refuses ${what}`, () => assert.rejects(preview(args), problem));
  }

  it("refuses files where the config drive is turned off", () =>
    assert.rejects(preview({ files: [file(0)], configDrive: false }), /files: .*only on a config drive/));

  it("refuses a flavor with no disk where the cloud's policy does, and makes nothing to find out", async () => {
    const admin = new Project("lab-admin");
    const flavor = uniqueName("diskless");
    await admin.call("compute", "POST", "/flavors", {
      flavor: { id: flavor, name: flavor, vcpus: 1, ram: 64, disk: 0 },
    });
    admin.deleteLater("compute", `/flavors/${flavor}`);
    lab.later(() => admin.clear());
    await assert.rejects(preview({ flavor }), /flavor: .* has no disk.*Set bootVolume/);
    assert.equal((await preview({ flavor, bootVolume: { sizeGiB: 1 } })).step, "create");
    assert.equal((await preview({ flavor, cloud: "lab-admin" })).step, "create");
    const deleted = await admin.call("compute", "GET", "/servers?name=pulumi-preview&deleted=true");
    assert.deepEqual([await admin.idsNamed("pulumi-preview"), deleted.servers], [[], []]);
  });

  it("refuses security groups where any network has no port security", async () => {
    const open = await lab.make("networks", { name: uniqueName("open"), port_security_enabled: false });
    const networks = [...BASE.networks, { network: open.id }];
    await assert.rejects(
      preview({ networks, securityGroups: ["default"] }),
      new RegExp(`securityGroups: .*"${open.name}", which has port security turned off`),
    );
    assert.equal((await preview({ networks })).step, "create");
  });

  it("refuses cloud-config with an open quote", () =>
    assert.rejects(preview({ userData: '#cloud-config\nmotd: "open\n' }), /userData: .*still open/));

  it("refuses an image that does not fit, and a name that two images have", async () => {
    const image = uniqueName("large");
    const { id } = await lab.makeImage(image, { min_disk: 2 });
    await assert.rejects(preview({ image }), /flavor: has a disk of 1 GiB, and the image needs 2/);
    await assert.rejects(preview({ image, bootVolume: { sizeGiB: 1 } }), /bootVolume.sizeGiB: .*at least 2/);
    await lab.makeImage(image);
    await assert.rejects(preview({ image }), new RegExp(`image: .*${id}`));
    assert.equal((await preview({ image: id, flavor: "small" })).step, "create");
  });
});
