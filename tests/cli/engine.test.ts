import assert from "node:assert/strict";
import { exitOf } from "../support/child-process";
import { toyStack } from "../support/toy-stack";
import { until } from "../support/wait";
import { assertNoTrace } from "../support/wire";

type ToyStack = Awaited<ReturnType<typeof toyStack>>;

describe("the lifecycle under the real engine", () => {
  let stack: ToyStack["stack"], shelf: ToyStack["shelf"], program: ToyStack["program"];
  const named = (prefix: string) => shelf.all().filter(({ name }) => name.startsWith(prefix));

  beforeEach(async () => ({ stack, shelf, program } = await toyStack()));

  it("keeps secrets encrypted through a failing check, a failing update, drift and a refresh", async () => {
    const toy = (colour: string, more = "") =>
      program(
        `exports.length = new Toy("a", { colour: ${colour}, password: "hush-password", ${more} }).finish.paint.length;`,
      );
    toy(`pulumi.secret("unheard-of-hush-hush")`);
    assert.match(await stack.failing("preview"), /colour: there is no \[secret\] paint/);
    toy(`pulumi.secret("hush-hush-red")`, `labels: { a: "plain", b: pulumi.secret("hush-hush-label") }`);
    await stack.up("--diff");
    assert.deepEqual(await stack.outputs(), { length: 13 }, "the program reads inside a secret map");
    await stack.exported();

    shelf.put({ ...named("a")[0], labels: { moved: "hush-hush-label" } });
    await stack.refresh("--diff");
    await stack.exported();

    toy(`"blue"`);
    shelf.arm("fail-update");
    assert.match(await stack.failing("up", "--yes", "--skip-preview"), /\[secret\] under blue ran/);
    await stack.exported();
    await stack.destroy("--diff");
    assert.deepEqual(shelf.all(), []);
    assertNoTrace("hush-hush", stack.transcript.toLowerCase());
    assertNoTrace("hush-password", stack.transcript);
  });

  it("passes a long text through the provider's host unchanged", async () => {
    program(
      `exports.labels = new Toy("a", { colour: "red", labels: { long: "né😀".repeat(30_000) } }).labels;`,
    );
    await stack.up();
    assert.equal((await stack.outputs()).labels.long, "né😀".repeat(30_000));
    assert.equal(named("a")[0].labels.long, "né😀".repeat(30_000));
  });

  it("records a failure, remembers it through a refresh, and honours the options that the host ignores", async () => {
    program(
      `new Toy("slow", { material: "slow" }, { customTimeouts: { create: "1s" } }); new Toy("b", { size: 2 });`,
    );
    assert.match(await stack.failing("up", "--yes", "--skip-preview"), /Gave up after 1 s \(still drying\)/);
    assert.equal((await stack.resources()).slow.id, named("slow")[0].id);
    const [before] = named("b");
    await stack.refresh();

    program(
      `new Toy("slow", { material: "slow" }); new Toy("b", { size: 3 }, { replaceOnChanges: ["size"] });`,
    );
    assert.match(await stack.up(), /Toy \(slow\):\s+warning: This toy will be repaired: Gave up/);
    assert.equal(named("slow")[0].status, "updated");
    assert.deepEqual(
      named("b").map(({ id, size }) => [id === before.id, size]),
      [[false, 3]],
    );
  });

  it("imports and looks up by name, and never deletes what it adopted by replacing it", async () => {
    const theirs = { id: "id-1", name: "theirs", colour: "red", size: 9, status: "new" };
    shelf.put(theirs);
    shelf.put({ ...theirs, id: "id-2", name: "seen" });
    program(`new Toy("a", { colour: "red" }, { import: "theirs" }); exports.seen = Toy.get("b", "seen").id;`);
    assert.match(await stack.up(), /Importing the existing toy theirs/);
    assert.deepEqual(await stack.outputs(), { seen: "id-2" });
    await stack.refresh("--expect-no-changes");
    const { urn } = (await stack.resources()).a;
    assert.match(await stack.failing("up", "--yes", "--skip-preview", "--replace", urn), /protect/);

    program(`new Toy("renamed", { colour: "red" }, { aliases: [{ name: "a" }] });`);
    await stack.up();
    assert.deepEqual(shelf.get("id-1"), theirs);
    await stack.destroy();
    assert.deepEqual(
      shelf.all().map(({ id }) => id),
      ["id-2"],
    );
  });

  it("stops `up --replace` on a fixed name with the old object whole, until deleteBeforeReplace is set", async () => {
    program(`new Toy("a", { name: "fixed" });`);
    await stack.up();
    const { urn, id } = (await stack.resources()).a;
    assert.match(
      await stack.failing("up", "--yes", "--skip-preview", "--replace", urn),
      /deleteBeforeReplace/,
    );
    assert.deepEqual(
      shelf.all().map((toy) => toy.id),
      [id],
    );

    program(`new Toy("a", { name: "fixed" }, { deleteBeforeReplace: true });`);
    await stack.up("--replace", urn);
    assert.deepEqual(
      shelf.all().map((toy) => toy.id === id),
      [false],
    );
  });

  it("takes over what the provider finished after the CLI was killed, and leaves no process", async () => {
    program(`new Toy("a", { material: "slow" });`);
    const cli = stack.start("up", "--yes", "--skip-preview");
    await until("the toy is made", () => shelf.all().length > 0);
    cli.kill("SIGKILL");
    await exitOf(cli);
    const [made] = shelf.all();
    shelf.put({ ...made, material: "dry" });
    await until("the provider has ended", () => stack.processes().length === 0);

    await stack.pulumi("cancel", "--yes");
    assert.match(await stack.up(), /Taking over the toy/);
    assert.deepEqual(
      shelf.all().map(({ id }) => id),
      [made.id],
    );
    assert.equal((await stack.resources()).a.id, made.id);
  });
});
