import assert from "node:assert/strict";
import { Front, type Seen } from "../../support/front";
import { endpoint } from "../../support/openstack";
import { until } from "../../support/wait";
import { callInProcess, KILLED } from "../../support/provider-process";
import { fixtures, held, idsNamed, portsOf, small, volumesNamed } from "./containers";

const call =
  (pattern: RegExp) =>
  ({ method, path }: Seen) =>
    pattern.test(`${method} ${path}`);

describe("a ZunContainer with a volume of its own", () => {
  const make = fixtures();
  let zun: Front, cinder: Front, args;
  before(async () => {
    [zun, cinder] = [
      await Front.before(await endpoint("container")),
      await Front.before(await endpoint("volume")),
    ];
    const cloud = { endpointOverrides: { container: zun.url, volume: cinder.url } };
    args = { ...small, cloud, mounts: [{ mountPath: "/cache", volumeSizeGiB: 1 }] };
  });
  after(() => [zun, cinder].forEach((front) => front.close()));

  it("is made, changed and deleted exactly once, though the reply to each such call is lost", async () => {
    const subject = make.subject();
    for (const pattern of [/^POST .*run=/, /^PATCH/, /network_attach/, /^DELETE/])
      zun.once(call(pattern), "lose the reply");
    for (const pattern of [/^POST/, /^DELETE/]) cinder.once(call(pattern), "lose the reply");
    zun.once(call(/network_detach/), "lose the request");

    await subject.up(args);
    const { id } = subject;
    assert.deepEqual([await idsNamed(subject.name), (await volumesNamed(subject.name)).length], [[id], 1]);

    await subject.up({ ...args, memoryMiB: 32, networks: [{ network: "isolated" }] });
    const [port, ...others] = await portsOf(id);
    assert.deepEqual([(await held(id)).memory, others], ["32", []]);
    assert.match(port.fixed_ips[0].ip_address, /^10\.20\./);

    await subject.destroy();
    assert.deepEqual(
      [await held(id), await portsOf(id), await volumesNamed(subject.name)],
      [undefined, [], []],
    );
    assert.equal(zun.pending + cinder.pending, 0);
  });

  it("uses the volume that a killed run left, and drops one that is no longer wanted", async () => {
    const subject = make.subject();
    zun.once(call(/^POST .*run=/), "hang");
    const moment = until("the container is asked for", async () => zun.pending === 0);
    subject.intercept = (verb, values) => callInProcess(verb, values, moment);
    const mounts = [...args.mounts, { mountPath: "/extra", volumeSizeGiB: 1 }];
    await assert.rejects(subject.up({ ...args, mounts }), { message: KILLED });
    subject.intercept = undefined;
    const left = await volumesNamed(subject.name);
    assert.equal(left.length, 2);

    await subject.up(args);
    const now = (await volumesNamed(subject.name)).map(({ id, status }) => [id, status]);
    assert.deepEqual(now, [[left.find(({ name }) => name.endsWith(":/cache")).id, "in-use"]]);
  });
});
