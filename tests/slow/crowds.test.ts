import assert from "node:assert/strict";
import { Session } from "../../provider/openstack/session";
import { Zun } from "../../provider/zun/api";
import { ADMIN } from "../lab/glance/glance";
import { hot, LabStack, subjects } from "../lab/heat/heat";
import { fixtures, idsNamed, small } from "../lab/zun/containers";
import { behindProxy } from "../support/behind-proxy";
import { BASE, Project } from "../support/nova";
import { must } from "../support/openstack";
import { scratchFolder } from "../support/scratch";
import { testOperation } from "../support/virsh";

const COUNT = 20;
const many = <T>(make: (index: number) => T) => Array.from({ length: COUNT }, (_, index) => make(index));

/** The sizes of the listings under this key that the service gave. */
async function listingsDuring(route: RegExp, key: string, work: () => Promise<unknown>) {
  const sizes: number[] = [];
  await behindProxy(async (call, forward) => {
    if (!route.test(call)) return undefined;
    const answer = await forward();
    sizes.push((answer[1][key] as unknown[]).length);
    return answer;
  }, work);
  return sizes;
}

describe("many resources that wait together share a listing", () => {
  const newStack = subjects();
  const project = new Project();
  const containers = fixtures();
  after(() => project.clear());

  it("of stacks", async () => {
    const stacks = many(() => newStack());
    const template = hot({ resources: { it: { type: "OS::Heat::Delay", properties: { min_wait: 20 } } } });
    const creating = () => Promise.all(stacks.map((stack) => stack.up({ template })));
    assert.ok(Math.max(...(await listingsDuring(/^GET .*\/stacks$/, "stacks", creating))) >= 12);
    for (const { id } of stacks) assert.equal(await new LabStack(id).status(), "CREATE_COMPLETE");
  });

  it("of servers, of which one fails", async () => {
    const servers = many(() => project.subject());
    const metadata = (index) => (index === 7 ? { lab_fail_build: "no luck" } : { lab_build_seconds: "15" });
    let ends;
    const sizes = await listingsDuring(/^GET .*\/servers$/, "servers", async () => {
      ends = await Promise.allSettled(
        servers.map((one, index) => one.up({ ...BASE, metadata: metadata(index) })),
      );
    });
    assert.ok(Math.max(...sizes) >= 12);
    assert.match(ends.flatMap(({ reason }) => reason?.message ?? []).join("\n"), /^.*no luck.*$/);
    const statuses = await Promise.all(servers.map(async ({ id }) => (await project.server(id)).status));
    assert.deepEqual(
      statuses,
      many((index) => (index === 7 ? "ERROR" : "ACTIVE")),
    );
    await Promise.all(servers.map((server) => server.destroy()));
  });

  it("of containers, which has one that is being created and not one that runs", async () => {
    const running = containers.subject();
    await running.up(small);
    // The lab's Zun cannot place this one, and leaves it in Creating for good.
    const request = { image: small.image, cpu: 1, cpu_policy: "dedicated", nets: small.networks };
    const { uuid } = await must("container", "POST", "/containers", request);
    try {
      const zun = await Zun.of(await Session.open({}, testOperation()));
      const ids = await zun.whileBusy(await zun.get(uuid)).busyIds();
      assert.deepEqual([ids.includes(uuid), ids.includes(running.id)], [true, false]);
      assert.equal(zun.whileBusy(await zun.get(running.id)), undefined);
    } finally {
      await must("container", "DELETE", `/containers/${uuid}?force=true&all_projects=true`, undefined, ADMIN);
    }
  });
});

describe("a container's create in a full project", () => {
  const containers = fixtures();
  const others: string[] = [];
  after(async () => {
    for (const id of others)
      await must("container", "DELETE", `/containers/${id}?force=true&all_projects=true`, undefined, ADMIN);
  });

  it("lists only the newest, and still warns of a leftover whose journal was lost", async () => {
    const unplaceable = { image: small.image, cpu: 15, memory: 16, nets: small.networks };
    while (others.length < 55)
      others.push((await must("container", "POST", "/containers", unplaceable)).uuid);
    const crashed = containers.subject();
    await crashed.loseResult(small);
    const [leftover] = await idsNamed(crashed.name);
    others.push(leftover);

    const forgetful = Object.assign(containers.subject(crashed.name), { journalDir: scratchFolder() });
    const sizes = await listingsDuring(/^GET .*\/containers$/, "containers", async () =>
      assert.ok((await forgetful.up(small)).warnings.includes(leftover)),
    );
    assert.deepEqual(sizes, [50]);
  });
});
