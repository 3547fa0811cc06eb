import assert from "node:assert/strict";
import { isSize } from "../../../provider/libvirt/domain/disks/list";
import { LibvirtError } from "../../../provider/libvirt/rpc";
import { growthProblem, type Pool, type Volume } from "../../../provider/libvirt/storage";
import { nameProblem, volumeXml } from "../../../provider/libvirt/storage/volumes";
import { parseXml, textAt } from "../../../provider/libvirt/xml";

const MIB = 2 ** 20;
const poolOf = (type: string) => ({ type }) as Pool;

describe("a volume on NFS", () => {
  it("is refused with the fix where its owner may not delete it", () => {
    const error = new LibvirtError(38, "cannot unlink file '/mnt/vms/base.qcow2': Permission denied");
    assert.match(error.message, /Let QEMU's account write to the exported folder/);
  });
});

describe("volumes in LVM and ZFS", () => {
  it("are whole MiB, and in LVM take all their room, since less would make a snapshot", () => {
    const sizes = ["dir", "logical", "zfs"].map((type) => {
      const xml = parseXml(volumeXml(poolOf(type), "v", "raw", 1000));
      return ["capacity", "allocation"].map((name) => Number(textAt(xml, name)));
    });
    assert.deepEqual(sizes, [
      [1000, 0],
      [MIB, MIB],
      [MIB, 0],
    ]);
  });

  it("have their size when it is rounded up to an extent, which a file has not", () => {
    const paths = ["/dev/vg/v", "/dev/shm/v", "/images/v"];
    assert.deepEqual(
      paths.map((path) => isSize(0.01, 12 * MIB, path)),
      [true, false, false],
    );
    assert.ok(!isSize(0.01, 1024 * MIB, "/dev/vg/v"));
    assert.ok(!isSize(1, 1028 * MIB, "rbd:vms/v"));
  });

  it("are refused with the setting that helps where LVM asks about an old signature", () => {
    const reason =
      "internal error: Child process (/usr/sbin/lvcreate --name v -L 4096K vg) unexpected exit status 5: " +
      "WARNING: gpt signature detected on /dev/vg/v at offset 512. Wipe it? [y/n]: [n]";
    assert.match(new LibvirtError(1, reason).message, /wipe_signatures_when_zeroing_new_lvs = 0/);
  });

  it("grow only by the host's own command", () => {
    const problem = (path: string, bytes = 8 * MIB) =>
      growthProblem({ path, fileBytes: 4 * MIB } as Volume, bytes);
    assert.match(problem("/dev/vg/v")!, /`lvextend -L 8M \/dev\/vg\/v`/);
    assert.match(problem("/dev/zvol/tank/v")!, /`zfs set volsize=8M tank\/v`/);
    assert.equal(problem("/dev/vg/v", 4 * MIB), undefined);
  });

  it("cannot have every name that a file can", () => {
    const refused = (type: string) =>
      ["a b", "-a", "snapshot1", "a.raw"].filter((name) => nameProblem(poolOf(type), name));
    assert.deepEqual(["dir", "logical", "zfs"].map(refused), [[], ["a b", "-a", "snapshot1"], ["a b"]]);
  });
});
