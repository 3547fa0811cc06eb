/** The lab's settings, folders and programs, as the workloads use them. */
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

export const CHECKOUT = resolve(__dirname, "..");

export function labSetting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run this by \`npm run bench\`.`);
  return value;
}

export const uniqueName = (): string => `bench-${randomBytes(4).toString("hex")}`;

const leftovers: string[] = [];
process.on("exit", () => leftovers.forEach((path) => rmSync(path, { recursive: true, force: true })));

export function removedAtExit(path: string): string {
  leftovers.push(path);
  return path;
}

export const newFolder = (): string => removedAtExit(mkdtempSync(join(tmpdir(), "bench-")));

/** Returns the program's standard output. `env` is added to this process's. */
export function run(program: string, args: string[], { cwd = CHECKOUT, env = {} } = {}): Promise<string> {
  const options = { cwd, env: { ...process.env, ...env }, maxBuffer: Infinity };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout.slice(-4000)}`)) : resolve(stdout),
    );
    child.stdin?.end();
  });
}
