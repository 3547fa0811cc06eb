import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execFileSync } from "../support/child-process";
import { CHECKOUT, CliStack } from "../support/cli";
import { BOOT_TIMEOUT_MS, Guest } from "../support/guest";
import { labAuth, must, show } from "../support/openstack";
import { until } from "../support/wait";
import { assertNoTrace } from "../support/wire";

const virsh = (...words: string[]) => execFileSync("virsh", ["--quiet", ...words], { encoding: "utf8" });

/** The names of all that the quickstart can make, from the four services. */
async function census() {
  const names = [
    ...(await must("image", "GET", "/images?limit=1000")).images.map((image) => image.name),
    ...(await must("orchestration", "GET", "/stacks")).stacks.map((stack) => stack.stack_name),
    ...(await must("compute", "GET", "/servers")).servers.map((server) => server.name),
    ...(await must("container", "GET", "/containers")).containers.map((container) => container.name),
    ...virsh("list", "--all", "--name").split("\n"),
  ];
  return names.filter((name) => /^(debian|backend|proxy|client)-[0-9a-f]{7}/.test(name));
}

describe("the quickstart, through the real CLI", function () {
  this.timeout(BOOT_TIMEOUT_MS);
  let stack: CliStack;
  let program = readFileSync(join(CHECKOUT, "examples/quickstart/index.ts"), "utf8");
  let earlier: string[];
  let ids: Record<string, string>;

  const made = async () => (await census()).filter((name) => !earlier.includes(name));
  const idsInState = async () =>
    Object.fromEntries(Object.entries(await stack.resources()).map(([name, { id }]) => [name, id]));
  const image = () => show("image", `/images/${ids.debian}`);
  const heatStack = async () => (await show("orchestration", `/stacks/${ids.backend}`))?.stack;
  const container = () => show("container", `/containers/${ids.proxy}`);

  before(async () => {
    earlier = await census();
    stack = await CliStack.example("quickstart");
  });

  after(async () => {
    await stack.attempt("destroy", "--yes", "--skip-preview");
  });

  it("previews four resources from the project's root, and creates nothing", async () => {
    const atRoot = ["--cwd", CHECKOUT, "--config-file", join(stack.folder, `Pulumi.${stack.name}.yaml`)];
    const printed = await stack.preview(...atRoot, "--stack", stack.name);
    assert.equal(printed.match(/\+\s+pulumi-nodejs:dynamic\/private-cloud:/g)?.length, 4, printed);
    assert.deepEqual(await made(), []);
  });

  it("creates all four, each fed by the one before", async () => {
    await stack.up();
    ids = await idsInState();
    const outputs = await stack.outputs();
    assert.equal((await image()).status, "active");
    assert.deepEqual(
      [(await heatStack()).stack_status, (await heatStack()).parameters.image],
      ["CREATE_COMPLETE", ids.debian],
    );
    assert.equal(outputs.backendAddress, (await heatStack()).outputs[0].output_value);
    assert.deepEqual(
      [(await container()).status, (await container()).environment.BACKEND],
      ["Running", outputs.backendAddress],
    );
    assert.equal(
      outputs.proxyAddresses.private[0].port,
      Object.values((await container()).addresses)[0][0].port,
    );
    assert.ok(virsh("domifaddr", ids.client).includes(`${outputs.vmAddress}/`));
  });

  it("serves a page with the other three's outputs from the container", async () => {
    const { url, backendAddress, vmAddress } = await stack.outputs();
    const page = await (await fetch(url, { signal: AbortSignal.timeout(30_000) })).text();
    for (const output of [backendAddress, ids.debian, vmAddress]) assert.ok(page.includes(output), page);
  });

  it("boots the guest, whose cloud-init writes the stack's output without errors", async () => {
    const guest = new Guest(ids.client);
    await guest.waitForCloudInit();
    assert.equal(await guest.read("/etc/backend"), `${(await heatStack()).outputs[0].output_value}\n`);
  });

  it("shows no change on a second up or a refresh", async () => {
    await stack.up("--expect-no-changes");
    await stack.refresh("--expect-no-changes");
  });

  it("keeps every id through a change in place", async () => {
    program = program
      .replace('["quickstart"]', '["changed"]')
      .replace('role: "api"', 'role: "changed"')
      .replace("memoryMiB: 128", "memoryMiB: 256")
      .replace("sizeGiB: 4", "sizeGiB: 5");
    stack.write({ "index.ts": program });
    assert.match(await stack.up(), /4 updated/);
    assert.deepEqual(await idsInState(), ids);
    assert.deepEqual((await image()).tags, ["changed"]);
    assert.equal((await heatStack()).parameters.role, "changed");
    assert.equal((await container()).memory, "256");
    assert.match(virsh("domblkinfo", ids.client, "vda"), new RegExp(`Capacity:\\s+${5 * 2 ** 30}`));
  });

  it("brings back an object that was deleted behind Pulumi's back", async () => {
    await must("container", "DELETE", `/containers/${ids.proxy}?stop=true`);
    await until("the container has gone", async () => !(await container()));
    await stack.refresh();
    assert.match(await stack.up(), /1 created/);
    ids = await idsInState();
    assert.equal((await container()).status, "Running");
  });

  it("holds no password or token in state", async () => {
    const exported = await stack.pulumi("stack", "export", "--show-secrets");
    assertNoTrace(labAuth().password, exported + stack.transcript);
    assert.doesNotMatch(exported + stack.transcript, /gAAAAA/, "that is how Keystone's tokens start");
  });

  it("leaves nothing after destroy, volumes included", async () => {
    const volumes = () =>
      virsh("vol-list", "default")
        .split("\n")
        .filter((line) => line.includes(ids.client));
    assert.equal(volumes().length, 2);
    const [{ port }] = Object.values((await container()).addresses)[0];
    await stack.destroy();
    assert.deepEqual([await made(), volumes()], [[], []]);
    assert.equal(await show("network", `/ports/${port}`), undefined);
  });
});
