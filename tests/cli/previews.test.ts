import assert from "node:assert/strict";
import { toyStack } from "../support/toy-stack";
import { assertNoTrace } from "../support/wire";

type ToyStack = Awaited<ReturnType<typeof toyStack>>;

/** The lines of a `--diff` that mark an input or an output as changed. */
const changedLines = (printed: string) =>
  printed.split("\n").flatMap((line) => /^\s+([-+~] \w+\s*: .*)/.exec(line)?.[1].replace(/\s*:/, ":") ?? []);

describe("a preview under the real engine", () => {
  let stack: ToyStack["stack"], shelf: ToyStack["shelf"], program: ToyStack["program"];
  beforeEach(async () => ({ stack, shelf, program } = await toyStack()));

  it("shows only the changed value, old and new, in an update, a replacement and a refresh", async () => {
    const toy = (material: string, size: number) =>
      program(`
        const labels = { plain: "a", hidden: pulumi.secret("hush-hush") };
        const parts = [{ name: pulumi.secret("hush-hush") }];
        new Toy("a", { material: "${material}", size: ${size}, labels, parts, password: "hush-hush" });`);
    toy("wood", 1);
    await stack.up();
    toy("wood", 2);
    assert.deepEqual(changedLines(await stack.preview("--diff")), ["~ size: 1 => 2"]);

    toy("tin", 1);
    assert.deepEqual(changedLines(await stack.preview("--diff")), ['~ material: "wood" => "tin"']);

    shelf.put({ ...shelf.all()[0], size: 5 });
    assert.deepEqual(changedLines(await stack.pulumi("refresh", "--preview-only", "--diff")), [
      "~ size: 1 => 5",
    ]);
    assertNoTrace("hush-hush", stack.transcript);
  });

  it("leaves a dependent alone through an update, and warns when a replacement takes it along", async () => {
    const toys = (args: string, name = `"a", `, options = "{}") =>
      program(`
        const a = new Toy(${name}{ name: "fixed", colour: pulumi.secret("hush-hush"), ${args} }, ${options});
        const material = a.description.apply((text) => (text === "a hush-hush toy" ? "tin" : "wood"));
        new Toy("b", { material, parts: [{ name: "wheel" }] });
        exports.size = a.size;`);
    toys("size: 1");
    await stack.up();
    assert.deepEqual(await stack.outputs(), { size: 1 });

    toys("size: 2", `"renamed", `, `{ aliases: [{ name: "a" }] }`);
    assert.match(await stack.preview(), /Resources:\s+~ 1 to update\s+2 unchanged/);

    toys(`size: 1, material: "tin"`);
    const printed = await stack.preview();
    assert.match(printed, /\+-2 to replace/);
    assert.match(printed, /Toy \(b\):\s+warning: This toy is deleted and made again.* destroys the wheel/);
    assertNoTrace("hush-hush", stack.transcript);
  });
});

describe("what a transformation or a transform sets", () => {
  const change = `({ type, props, opts }) => type.endsWith(":Toy") ? {
    props: { ...props, colour: pulumi.secret("hush-hush") },
    opts: { ...opts, customTimeouts: { delete: "7m" }, replaceOnChanges: ["size"] },
  } : undefined`;
  const ways = {
    "the stack's transformation": `pulumi.runtime.registerStackTransformation(${change}); const options = {};`,
    "a parent's transform": `const options = { parent: new pulumi.ComponentResource("x:y:Z", "p", {}, { transforms: [${change}] }) };`,
    "the stack's transform, registered after other resources": `
      pulumi.runtime.registerResourceTransform(() => undefined);
      await new Promise((resolve) => new Toy("early", {}).id.apply(resolve, true));
      pulumi.runtime.registerResourceTransform(${change});
      const options = {};`,
  };

  for (const [way, setUp] of Object.entries(ways)) {
    it(`reaches the provider from ${way}`, async () => {
      const { stack, shelf, program } = await toyStack();
      const toy = (size: number) =>
        program(
          `module.exports = async () => { ${setUp} new Toy("a", { name: "a" + ${size}, size: ${size} }, options); };`,
        );
      toy(1);
      await stack.up("--diff");
      const { outputs } = (await stack.resources()).a;
      assert.equal(outputs.__state.meta.timeouts.delete, 420);
      assert.equal(shelf.get(outputs.__id).colour, "hush-hush");
      toy(2);
      assert.match(await stack.preview("--diff"), /\+-1 to replace/);
      assertNoTrace("hush-hush", stack.transcript);
    });
  }
});
