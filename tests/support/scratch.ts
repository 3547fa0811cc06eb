import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

let root: string | undefined;

/** A new empty folder, removed when the process ends. */
export function scratchFolder() {
  if (!root) {
    const made = (root = mkdtempSync(join(tmpdir(), "private-cloud-test-")));
    process.on("exit", () => rmSync(made, { recursive: true, force: true }));
  }
  return mkdtempSync(join(root, "t"));
}

export const uniqueName = (prefix: string) => `${prefix}-${randomBytes(4).toString("hex")}`;

/** A variable that `npm run lab -- exec` sets. */
export function labSetting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run this test under \`npm run lab -- exec\`.`);
  return value;
}

/** Runs `work` with these variables set, or unset where undefined. */
export async function withEnv<T>(variables: Record<string, string | undefined>, work: () => T | Promise<T>) {
  const apply = (values: typeof variables) => {
    for (const [name, value] of Object.entries(values)) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  };
  const before = Object.fromEntries(Object.keys(variables).map((name) => [name, process.env[name]]));
  apply(variables);
  try {
    return await work();
  } finally {
    apply(before);
  }
}
