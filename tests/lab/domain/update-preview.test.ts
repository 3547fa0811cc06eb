import assert from "node:assert/strict";
import { isUnknown } from "../../../sdk/core/pulumi-internals";
import { LibvirtVolume } from "../../../sdk";
import {
  bridgeOfDefault,
  definedXml,
  disksIn,
  domainsNamed,
  IDLE,
  nicsIn,
  randomMac,
  STOPPED,
  useDomains,
} from "../../support/domains";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { uniqueName } from "../../support/scratch";
import { Subject, unknown } from "../../support/subject";
import { imageInfo, virsh } from "../../support/virsh";

const disk = (name: string) => ({ name, sizeGiB: 0.01 });
const image = () => localFile(rawImage(2 ** 20));
const network = { network: "default" };

describe("the preview of a change to a VM", () => {
  useEmptyCache();
  const newVm = useDomains();

  it("announces a restart that nics, disks or cpuset may need", async () => {
    const vm = newVm();
    await vm.up(IDLE);
    for (const [input, value] of Object.entries({ nics: [network], disks: [disk("a")], cpuset: "0" })) {
      for (const given of [value, unknown()]) {
        const { warnings } = await vm.preview({ ...IDLE, [input]: given });
        assert.match(warnings, new RegExp(`may be restarted for ${input}`));
      }
      assert.equal((await vm.preview({ ...IDLE, [input]: value, restart: "never" })).warnings, "");
    }
  });

  it("names the snapshots that a replacement destroys, and calls no disk kept", async () => {
    const vm = newVm();
    await vm.up({ ...STOPPED, disks: [disk("a"), disk("b")] });
    for (const name of ["monday", "friday"]) await virsh("snapshot-create-as", vm.id, name);
    const disks = [{ ...disk("a"), format: "raw" }];
    assert.match(
      (await vm.preview({ ...STOPPED, disks })).warnings,
      /destroys its snapshots: friday, monday/,
    );
    const { step, warnings } = await vm.preview({ ...STOPPED, disks, vcpus: unknown() });
    assert.equal(step, "replace");
    assert.doesNotMatch(warnings, /is kept/);
    const fewer = { ...STOPPED, disks: [disk("a")], vcpus: unknown() };
    assert.match((await vm.preview(fewer)).warnings, /is kept/);
    assert.doesNotMatch((await vm.preview(fewer, { replaceOnChanges: ["disks"] })).warnings, /is kept/);
  });

  it("does not say that a detached LibvirtVolume is kept", async () => {
    const [vm, volume] = [newVm(), new Subject(LibvirtVolume)];
    await volume.up({ sizeGiB: 0.01 });
    const { path } = volume.outputs;
    try {
      await vm.up({ ...STOPPED, disks: [{ volume: path }] });
      assert.equal(
        (await vm.preview(STOPPED)).warnings,
        `The volume ${path} is no longer listed, and is detached.`,
      );
    } finally {
      await vm.destroy();
      await volume.destroy();
    }
  });

  describe("knows", () => {
    let vm, args;
    const shown = (value) =>
      Array.isArray(value) ? value.map((one) => (isUnknown(one) ? "?" : one)) : value;

    /** Holds all that the preview knew to what the update then gives. */
    async function change(more, inPreview = more) {
      const { step, values } = await vm.knownInPreview({ ...args, ...inPreview });
      assert.equal(step, "update");
      await vm.up((args = { ...args, ...more }));
      for (const name of ["name", "macs", "diskPaths", "minionPublicKey"].filter((one) => one in values)) {
        const actual = [vm.outputs[name]].flat();
        const promised = [values[name]].flat();
        assert.deepEqual(
          promised.map((one, index) => (isUnknown(one) ? actual[index] : one)),
          actual,
          name,
        );
      }
      return { ...values, macs: shown(values.macs), diskPaths: shown(values.diskPaths) };
    }

    before(async () => {
      vm = newVm();
      args = {
        ...STOPPED,
        seed: "cloud-init",
        saltMinion: { master: "salt" },
        onSeedChange: "reseed",
        onImageChange: "rebuild",
        nics: [network, { bridge: await bridgeOfDefault() }],
        disks: [{ name: "system", image: image() }, disk("data")],
      };
      await vm.up(args);
    });

    it("the MACs, paths and minion's key through more memory, another name and a new seed", async () => {
      const { macs, diskPaths, minionPublicKey } = vm.outputs;
      for (const more of [{ memoryMiB: 96 }, { name: uniqueName("renamed") }, { hostname: "other" }]) {
        const known = await change(more);
        assert.deepEqual(
          [known.name, known.macs, known.diskPaths, known.minionPublicKey],
          [vm.outputs.name, macs, diskPaths, minionPublicKey],
        );
      }
    });

    it("the MACs of the NICs that stay", async () => {
      const [[first, second], mac, [, bridged]] = [vm.outputs.macs, randomMac(), args.nics];
      const added = await change(
        { nics: [...args.nics, network] },
        { nics: [...args.nics, { network: unknown() }] },
      );
      assert.deepEqual(added.macs, [first, second, "?"]);
      assert.deepEqual((await change({ nics: [bridged, { ...network, mac }] })).macs, [second, mac]);
      const extraXml =
        "<interface type='network'><source network='default'/><model type='e1000'/></interface>";
      assert.deepEqual((await change({ extraXml })).macs, [second, mac, "?"]);
      assert.deepEqual(
        nicsIn(await definedXml(vm.id))
          .map((nic) => nic.mac)
          .sort(),
        vm.outputs.macs.toSorted(),
      );
    });

    it("the paths of the disks that stay, and not that of one that is made again", async () => {
      const [[system, data], [first, second]] = [vm.outputs.diskPaths, args.disks];
      assert.deepEqual((await change({ disks: [disk("new"), second, first] })).diskPaths, [
        "?",
        data,
        system,
      ]);
      const rebuilt = await change({ disks: [disk("new"), second, { ...first, image: image() }] });
      assert.deepEqual(rebuilt.diskPaths.slice(1), [data, "?"]);
    });

    it("that a minion's key may change with a seed that brings one", async () => {
      const saltMinion = { master: "salt", privateKey: unknown() };
      assert.ok(!("minionPublicKey" in (await vm.knownInPreview({ ...args, saltMinion })).values));
    });
  });
});

describe("a VM whose create was interrupted", () => {
  useEmptyCache();
  const newVm = useDomains();

  it("is kept when only waitFor or what changes in place differs", async () => {
    const vm = newVm();
    const system = { name: "system", image: image() };
    const args = { ...IDLE, nics: [network], disks: [system], waitFor: "address" };
    await vm.crash(args, /waiting for an address/);
    const [id] = await domainsNamed(vm.name);
    await vm.loseResult({ ...args, waitFor: undefined });
    assert.deepEqual(await domainsNamed(vm.name), [id]);
    const disks = [{ ...system, sizeGiB: 0.25 }, disk("data")];
    await vm.up({
      ...args,
      waitFor: "running",
      memoryMiB: 96,
      nics: [network, network],
      disks,
      restart: "auto",
    });
    const defined = await definedXml(id);
    assert.deepEqual([vm.id, disksIn(defined).length, nicsIn(defined).length], [id, 2, 2]);
    assert.equal((await imageInfo(vm.outputs.diskPaths[0]))["virtual-size"], 2 ** 28);
  });

  it("is made again, with a warning that names its disk, for another image", async () => {
    const vm = newVm();
    await vm.loseResult({ ...STOPPED, disks: [{ image: image() }] });
    const [id] = await domainsNamed(vm.name);
    assert.match(
      (await vm.up({ ...STOPPED, disks: [{ image: image() }] })).warnings,
      /destroys the disk "disk0"/,
    );
    assert.notEqual(vm.id, id);
  });
});
