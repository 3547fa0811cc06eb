import assert from "node:assert/strict";
import { must, show } from "../../support/openstack";
import { fixtures, portsOf, small } from "./containers";

const addressOf = async (id: string) => (await show("network", `/floatingips/${id}`))?.floatingip;

async function floatingIpsOf(container: string) {
  const [port] = await portsOf(container);
  return (await must("network", "GET", `/floatingips?port_id=${port.id}`)).floatingips;
}

describe("a ZunContainer's floating IP", () => {
  const make = fixtures();
  const stopped = { ...small, running: false };

  describe("from a pool", () => {
    const subject = make.subject();
    const args = { ...stopped, floatingIp: { pool: "public" } };
    let first;

    async function assertKept() {
      assert.deepEqual(
        (await floatingIpsOf(subject.id)).map(({ id }) => id),
        [first.id],
      );
      assert.equal(subject.outputs.floatingIpAddress, first.floating_ip_address);
    }

    it("is allocated once, though the run that began it was killed", async () => {
      await subject.crash(args, /setting the floating IP/);
      await subject.up(args);
      [first] = await floatingIpsOf(subject.id);
      await assertKept();
      assert.equal(await subject.refresh(), "same");
    });

    it("is put back after someone has taken it off", async () => {
      await must("network", "PUT", `/floatingips/${first.id}`, { floatingip: { port_id: null } });
      assert.equal(await subject.refresh(), "changed");
      await subject.up(args);
      await assertKept();
    });

    it("passes to a replacement, even by way of one that fails", async () => {
      await assert.rejects(subject.up({ ...args, image: `${small.image}-mistyped` }), /could not be pulled/);
      assert.equal((await subject.up({ ...args, hostname: "second" })).deleteFirst, false);
      await assertKept();
    });

    it("passes to a replacement that is made after the old container has gone", async () => {
      await subject.up({ ...args, hostname: "third" }, { deleteBeforeReplace: true });
      await assertKept();
    });

    it("is released when such a replacement cannot be made", async () => {
      const refused = { ...args, hostname: "fourth", cpu: 9999 };
      await assert.rejects(subject.up(refused, { deleteBeforeReplace: true }), /answered 400.*cpu/);
      assert.deepEqual([subject.state, await addressOf(first.id)], [undefined, undefined]);
    });
  });

  it("changes in place, and is released with the container unless the program gave it", async () => {
    const subject = make.subject();
    const [pool] = (await must("network", "GET", "/networks?name=public")).networks;
    const floatingip = { floating_network_id: pool.id };
    const given = (await must("network", "POST", "/floatingips", { floatingip })).floatingip;
    try {
      const args = { ...stopped, floatingIp: { address: given.floating_ip_address } };
      await subject.up(args);
      assert.equal((await subject.up({ ...args, hostname: "second" })).deleteFirst, true);
      assert.equal((await floatingIpsOf(subject.id))[0].id, given.id);

      await subject.up({ ...stopped, hostname: "second" });
      assert.deepEqual(await floatingIpsOf(subject.id), []);
      await subject.up({ ...stopped, hostname: "second", floatingIp: { pool: pool.id } });
      const [allocated] = await floatingIpsOf(subject.id);
      await subject.destroy();
      assert.deepEqual(
        [await addressOf(allocated.id), (await addressOf(given.id)).port_id],
        [undefined, null],
      );
    } finally {
      await must("network", "DELETE", `/floatingips/${given.id}`);
    }
  });
});
