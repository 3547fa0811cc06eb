import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { must } from "../../support/openstack";
import { fixtures, held, small } from "./containers";

describe("a ZunContainer with a volume of its own, and a floating IP on a port that the program gives", () => {
  const make = fixtures();
  const subject = make.subject();
  let args;

  before(async () => {
    const [network] = (await must("network", "GET", "/networks?name=private")).networks;
    const networks = [{ port: (await make.port(network)).id }];
    const mounts = [{ volumeSizeGiB: 1, mountPath: "/data" }];
    args = { ...small, command: "true", networks, mounts, floatingIp: { pool: "public" } };
    await subject.up(args);
  });

  it("is kept, with a warning, once it has broken", async () => {
    const broken = { ...(await held(subject.id)), status: "Error", status_reason: "its host crashed" };
    const rule = (call: string) => (call === "GET /v1/containers/*" ? ([200, broken] as never) : undefined);
    await behindProxy(rule, () => subject.refresh().then(() => subject.refresh()));
    const { step, warnings } = await subject.preview(args);
    assert.equal(step, "same");
    assert.match(warnings, /is broken \(Error\).*would destroy the 1 GiB volume/);
  });

  it("releases the address when it is deleted", async () => {
    const query = `/floatingips?description=pulumi_server=${subject.id}`;
    assert.equal((await must("network", "GET", query)).floatingips.length, 1);
    await subject.destroy();
    assert.deepEqual((await must("network", "GET", query)).floatingips, []);
  });

  it("cannot have security groups on a network with no port security", async () => {
    const { id } = await make.network("10.77.0.0/24");
    await must("network", "PUT", `/networks/${id}`, { network: { port_security_enabled: false } });
    const open = { ...small, networks: [{ network: id }], securityGroups: ["default"] };
    await assert.rejects(subject.preview(open), /securityGroups: .*port security turned off/);
  });
});
