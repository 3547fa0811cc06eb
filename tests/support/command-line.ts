/** The package's own command line. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf, WITH_TYPESCRIPT } from "./child-process";
import { CHECKOUT, CliStack } from "./cli";

export function commandLine(args: string[], { env = {}, cwd = "." } = {}) {
  return outputOf(
    spawn(process.execPath, [WITH_TYPESCRIPT, join(CHECKOUT, "cli/index.ts"), ...args], {
      cwd,
      env: { ...process.env, ...env },
    }),
  );
}

/** What `--json` prints. */
export async function jsonFrom(args: string[], status = 0, options = {}) {
  const result = await commandLine([...args, "--json"], options);
  assert.equal(result.status, status, result.stderr + result.stdout);
  return JSON.parse(result.stdout);
}

export const TYPESCRIPT_PROJECT = {
  "Pulumi.yaml": "name: tests\nruntime: nodejs\n",
  "tsconfig.json": JSON.stringify({
    compilerOptions: {
      strict: true,
      noUnusedLocals: true,
      target: "es2022",
      module: "nodenext",
      skipLibCheck: true,
    },
    files: ["index.ts"],
  }),
};

/** Adopts what a libvirt host has into a new project. */
export async function adoptHost(uri: string, ...options: string[]) {
  const stack = await CliStack.of(TYPESCRIPT_PROJECT);
  const report = await jsonFrom(
    ["adopt", "--uri", uri, "--out", stack.folder, "--stack", stack.name, ...options],
    0,
    stack,
  );
  return { stack, report, program: readFileSync(join(stack.folder, "index.ts"), "utf8") };
}

/** Holds the program that `adopt` wrote to its promise. `look` gives all that the service has. */
export async function assertImportsCleanly(stack: CliStack, program: string, look: () => Promise<unknown>) {
  const before = await look();
  await stack.up();
  // The types have just been checked.
  stack.env.PULUMI_NODEJS_TRANSPILE_ONLY = "true";
  await stack.refresh("--expect-no-changes");
  await stack.preview("--expect-no-changes");

  const managed = program.replace(/^ {2}\{ import: .*\},\n|^ {2}\{\n {4}import:\s.*\n {2}\},\n/gm, "");
  assert.doesNotMatch(managed, /import:/);
  stack.write({ "index.ts": managed });
  await stack.up("--refresh", "--expect-no-changes");
  assert.deepEqual(await look(), before);
}
