/** The Linux programs that editing a disk needs. */

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { mkdir, mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../lifecycle/errors";
import type { SeedSettings } from "../fields";
import { seedMethod } from "../settings";

/** Each with its Debian package. FUSE and mounting are optional, so their programs are not here. */
const REQUIRED = {
  "qemu-img": "qemu-utils",
  "qemu-nbd": "qemu-utils",
  sfdisk: "fdisk",
  blkid: "util-linux",
  debugfs: "e2fsprogs",
  e2fsck: "e2fsprogs",
};

/** Debian keeps several of them where an ordinary user's PATH does not look. */
const SYSTEM_FOLDERS = ["/usr/sbin", "/sbin"];

export function canAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function findTool(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), ...SYSTEM_FOLDERS];
  return folders.map((folder) => join(folder, name)).find((path) => canAccess(path, constants.X_OK));
}

/** Throws an `InputError` that names what is missing, if these settings need programs that are not here. */
export function requireSeedTools(settings: Pick<SeedSettings, "seed">): void {
  if (seedMethod(settings) !== "qemu-nbd") return;
  if (process.platform !== "linux") {
    throw new InputError("seed", '"qemu-nbd" works only where Pulumi runs on Linux. Use seed: "cloud-init".');
  }
  const missing = Object.entries(REQUIRED).filter(([name]) => !findTool(name));
  if (missing.length === 0) return;
  const names = missing.map(([name]) => name).join(", ");
  const packages = [...new Set(missing.map(([, from]) => from))].join(" ");
  throw new InputError(
    "seed",
    `"qemu-nbd" needs ${names} on this machine. Install what is missing (on Debian: apt install ${packages}), or use seed: "cloud-init".`,
  );
}

/** Their messages are parsed, so they must be in English. */
function toolEnvironment(): NodeJS.ProcessEnv {
  const path = [process.env.PATH, ...SYSTEM_FOLDERS].filter(Boolean).join(delimiter);
  return { ...process.env, PATH: path, LC_ALL: "C", DEBUGFS_PAGER: "__none__" };
}

export interface Output {
  status: number | null;
  stdout: Buffer;
  stderr: string;
}

/** Returns once the program has ended, also when `signal` ends it. */
export async function tryRun(tool: string, args: string[], signal: AbortSignal, input = ""): Promise<Output> {
  signal.throwIfAborted();
  const child = spawn(tool, args, { env: toolEnvironment(), signal, killSignal: "SIGKILL" });
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  let failure: Error | undefined;
  child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk));
  child.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
  child.on("error", (error) => (failure = error));
  // If a program ends without reading its input, its status says whether it failed.
  child.stdin.on("error", () => undefined).end(input);
  const status = await new Promise<number | null>((resolve) => child.on("close", resolve));
  if (failure) throw failure;
  return { status, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString().trim() };
}

export async function run(tool: string, args: string[], signal: AbortSignal): Promise<string> {
  const { status, stdout, stderr } = await tryRun(tool, args, signal);
  if (status !== 0) throw new Error(`${tool} failed: ${stderr}`);
  return stdout.toString();
}

/** Its message is what the script printed as errors. */
export class MountError extends Error {}

/**
 * Calls `use` while a shell script keeps something mounted. The script's first argument is a folder, in which it
 * mounts on `mount` and then makes `ready`. It cleans up when its input closes, which happens however this
 * process ends, even by `kill -9`.
 */
export async function whileMounted<T>(
  script: string,
  args: string[],
  signal: AbortSignal,
  use: (mountPoint: string, pid?: number) => Promise<T>,
): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "private-cloud-mount-")));
  await mkdir(join(folder, "mount"));
  // In a group of its own, where a Ctrl-C meant for Pulumi does not cut its cleaning short.
  const child = spawn("/bin/sh", ["-c", script, "sh", folder, ...args], {
    env: toolEnvironment(),
    stdio: ["pipe", "ignore", "pipe"],
    detached: true,
  });
  let errors = "";
  child.stderr.on("data", (chunk: Buffer) => (errors += chunk.toString()));
  child.on("error", (error) => (errors += error.message));
  const closed = new Promise((resolve) => child.on("close", resolve));
  const isReady = () => canAccess(join(folder, "ready"), constants.F_OK);
  try {
    while (!isReady() && (child.exitCode ?? child.signalCode) === null)
      await sleep(10, undefined, { signal });
    if (isReady()) return await use(join(folder, "mount"), child.pid);
  } finally {
    child.stdin.destroy();
    await closed;
    // A script that could not start has not cleaned up.
    await rm(folder, { recursive: true }).catch(() => undefined);
  }
  throw new MountError(errors.trim());
}
