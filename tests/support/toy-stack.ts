/** The toy resource under the real engine, for holding the shared lifecycle to what Pulumi really does. */
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { CHECKOUT, CliStack } from "./cli";
import { scratchFolder } from "./scratch";
import { Shelf } from "./toy";

const PRELUDE = `
const pulumi = require("@pulumi/pulumi");
const { Toy } = require("./toy/index.js");
const __provider = 'exports.handler = () => require(process.cwd() + "/toy/index.js").toyProvider;';
pulumi.runtime.registerStackTransformation(({ type, props, opts }) =>
  type.endsWith(":Toy") ? { props: { ...props, __provider }, opts } : undefined);
`;

export async function toyStack() {
  const stack = await CliStack.of({});
  const outfile = join(stack.folder, "toy", "index.js");
  buildSync({
    entryPoints: [join(__dirname, "toy.ts")],
    outfile,
    bundle: true,
    platform: "node",
    packages: "external",
  });
  symlinkSync(join(CHECKOUT, "node_modules"), join(stack.folder, "toy", "node_modules"));
  const shelf = new Shelf(scratchFolder());
  Object.assign(stack.env, { TOY_SHELF: shelf.folder, PULUMI_PRIVATE_CLOUD_JOURNAL_DIR: scratchFolder() });
  const program = (source: string) => stack.write({ "index.js": PRELUDE + source });
  return { stack, shelf, program };
}
