import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { useDomains, STOPPED } from "../../support/domains";
import { digestOf, rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { labSetting, uniqueName } from "../../support/scratch";
import { usePools } from "../../support/virsh";
import { until } from "../../support/wait";
import { assertHolds, everyIdNamed, imageOf, useGlance } from "../glance/glance";

const MIB = 2 ** 20;

describe("an image that is sent on while it is being downloaded", () => {
  const otherUri = () => labSetting("LAB_LIBVIRT_OTHER_URI");
  const { newSubject } = useGlance();
  const server = useImageServer();
  const [newPool, newOtherPool] = [usePools(), usePools(otherUri)];
  const newVm = useDomains();
  useEmptyCache();

  /** Every reply stops after 8 MiB, until the test lets them end or cuts them. It has a hole, and ends in one. */
  function held() {
    const bytes = rawImage(20 * MIB)
      .fill(0, 6 * MIB, 9 * MIB)
      .fill(0, 19 * MIB);
    const waiting = [];
    let isHolding = true;
    const file = server.publish(bytes, {
      ranges: false,
      intercept(_request, response) {
        if (!isHolding) return false;
        response.writeHead(200, { "content-length": bytes.length }).write(bytes.subarray(0, 8 * MIB));
        return waiting.push(response);
      },
    });
    function release(how: "end" | "cut" | "spoil") {
      isHolding = false;
      const rest = Buffer.from(bytes.subarray(8 * MIB));
      if (how === "spoil") rest[0] ^= 1;
      const open = waiting.filter((response) => !response.destroyed);
      for (const response of open) void (how === "cut" ? response.destroy() : response.end(rest));
      return open.length;
    }
    return { url: file.url, bytes, checksum: digestOf(bytes), release };
  }

  const baseIn = (pool) => pool.files().find((name) => name.endsWith(".raw"));
  const hasBegun = (pool) =>
    until("the pool has the image's start", () => {
      const stats = baseIn(pool) && statSync(join(pool.folder, baseIn(pool)), { throwIfNoEntry: false });
      return stats && stats.size >= 4 * MIB;
    });
  const vmFrom = ({ url, checksum }, pool, more = {}) =>
    newVm().up({ ...STOPPED, pool: pool.name, disks: [{ image: url, checksum }], ...more });
  const assertWhole = (pool, { bytes }) =>
    assert.ok(readFileSync(join(pool.folder, baseIn(pool))).equals(bytes));

  async function imageFrom({ url, checksum }) {
    const [subject, name] = [newSubject(), uniqueName("arriving")];
    const creating = subject.up({ name, location: url, checksum, method: "upload" });
    creating.catch(() => undefined);
    await until("Glance is taking data", async () => {
      const [id] = await everyIdNamed(name);
      return id && (await imageOf(id)).status === "saving";
    });
    return { subject, name, creating };
  }

  it("reaches two hosts and Glance from one download", async () => {
    const [image, pool, other] = [held(), await newPool(), await newOtherPool()];
    const vms = Promise.all([
      vmFrom(image, pool),
      vmFrom(image, pool),
      vmFrom(image, other, { uri: otherUri() }),
    ]);
    const [{ subject, creating }] = await Promise.all([imageFrom(image), hasBegun(pool), hasBegun(other)]);
    assert.equal(image.release("end"), 1);
    await Promise.all([vms, creating]);
    for (const one of [pool, other]) assertWhole(one, image);
    assert.deepEqual([pool.files().length, other.files().length], [3, 2]);
    await assertHolds(subject.id, image.bytes);
  });

  it("leaves nothing in the pool or in Glance when the checksum turns out wrong", async () => {
    const [first, second, pool] = [held(), held(), await newPool()];
    const vm = assert.rejects(vmFrom(first, pool), /disks\[0\]\.image: .* does not match its checksum/);
    const [{ subject, name, creating }] = await Promise.all([imageFrom(second), hasBegun(pool)]);
    for (const image of [first, second]) image.release("spoil");
    await Promise.all([vm, assert.rejects(creating, /location: .* does not match its checksum/)]);
    assert.deepEqual([pool.files(), await everyIdNamed(name), subject.state], [[], [], undefined]);
  });

  it("is sent again when the download has to start over", async () => {
    const [image, pool] = [held(), await newPool()];
    const vm = vmFrom(image, pool);
    const [{ subject, name, creating }] = await Promise.all([imageFrom(image), hasBegun(pool)]);
    image.release("cut");
    await Promise.all([vm, creating]);
    assertWhole(pool, image);
    assert.equal(pool.files().length, 2);
    assert.deepEqual(await everyIdNamed(name), [subject.id]);
    await assertHolds(subject.id, image.bytes);
  });
});
