import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { allMacs, observeNics, writeNics } from "../../../provider/libvirt/domain/nics";
import { bareDomain } from "../../../provider/libvirt/domain/xml/platform";

const bare = (uuid: string = randomUUID()) =>
  bareDomain("vm", uuid, { arch: "x86_64", type: "kvm", machine: "pc" });
const on = (...networks: string[]) => networks.map((network) => ({ network }));

/** The MACs after each of these lists has been applied in turn. */
function macsThrough(...lists) {
  const domain = bare();
  let macs: string[] = [];
  return lists.map((nics) => (macs = writeNics(domain, nics, macs, false)));
}

describe("a NIC's generated MAC", () => {
  it("stays with its network when another NIC is taken out, put in front or moved past it", () => {
    const [[a, b, c], removed, inserted, swapped] = macsThrough(
      on("a", "b", "c"),
      on("b", "c"),
      on("d", "b", "c"),
      on("c", "b"),
    );
    assert.equal(new Set([a, b, c]).size, 3);
    assert.deepEqual(
      [removed, inserted.slice(1), swapped],
      [
        [b, c],
        [b, c],
        [c, b],
      ],
    );
  });

  it("stays when its NIC moves to a network that a later one is on", () => {
    const [before, after] = macsThrough(on("a", "b"), on("b", "b"));
    assert.deepEqual(after, before);
  });

  it("is the fixed one that the program stops stating", () => {
    const mac = "52:54:00:00:00:01";
    assert.deepEqual(macsThrough([{ network: "a", mac }], on("a")), [[mac], [mac]]);
  });

  it("is the same when a create is repeated, and differs between VMs", () => {
    const uuid = randomUUID();
    const [first, again, other] = [bare(uuid), bare(uuid), bare()].map((domain) =>
      writeNics(domain, on("a"), [], false),
    );
    assert.deepEqual(again, first);
    assert.notDeepEqual(other, first);
  });
});

describe("any sequence of NIC lists", () => {
  const nic = fc.record(
    {
      network: fc.constantFrom("a", "b", "c"),
      mac: fc.constantFrom("52:54:00:00:00:01", "52:54:00:00:00:02", "52:54:00:00:00:03"),
      model: fc.constantFrom("virtio", "e1000"),
    },
    { requiredKeys: ["network"] },
  );
  const list = fc.array(nic, { maxLength: 4 }).filter((nics) => {
    const fixed = nics.flatMap(({ mac }) => mac ?? []);
    return new Set(fixed).size === fixed.length;
  });

  it("leaves one card for each NIC, which reads back as the program wrote it and stays so", () => {
    const property = fc.property(fc.array(list, { minLength: 1, maxLength: 5 }), (lists) => {
      const domain = bare();
      let macs: string[] = [];
      for (const nics of lists) {
        macs = writeNics(domain, nics, macs, false);
        assert.deepEqual(allMacs(domain).sort(), [...new Set(macs)].sort());
        assert.equal(new Set(macs).size, nics.length);
        assert.deepEqual(observeNics(domain, nics, macs, false), nics);
        assert.deepEqual(writeNics(domain, nics, macs, false), macs);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
