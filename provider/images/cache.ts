/**
 * The folder that runs share. Content is named by its hash and appears by renaming, so what is there is whole
 * and never changes. Records point to it, and hold no URL. Locks only save work: nothing is wrong without them.
 */
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import type { z } from "zod";
import { hasCode } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { retry } from "../lifecycle/retry";

export const CACHE_VARIABLE = "PULUMI_PRIVATE_CLOUD_CACHE_DIR";
const MAX_UNUSED_MS = 30 * 24 * 3600 * 1000;
const OUR_FILE = /^[0-9a-f]{64}\.(image|json|[0-9a-f-]{36}\.\w+)$/;

export function cacheFolder(): string {
  const cacheHome = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return resolve(process.env[CACHE_VARIABLE] || join(cacheHome, "pulumi-private-cloud"), "images");
}

const makeFolder = () => mkdir(cacheFolder(), { recursive: true, mode: 0o700 });

export function keyOf(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex");
}

export const contentPath = (sha256: string): string => join(cacheFolder(), `${sha256}.image`);

/** A name that no other run uses. */
export function temporaryPath(key: string, kind: string): string {
  return join(cacheFolder(), `${key}.${randomUUID()}.${kind}`);
}

/** The temporary files that earlier owners of this key's lock left. */
export async function leftoverFiles(key: string, kind: string): Promise<string[]> {
  const names = await readdir(cacheFolder());
  const left = names.filter((name) => name.startsWith(key) && name.endsWith(`.${kind}`));
  return left.map((name) => join(cacheFolder(), name));
}

/** Marks a file as used, so that `removeUnused` keeps it. */
export async function touch(path: string): Promise<void> {
  await utimes(path, new Date(), new Date()).catch(() => undefined);
}

/** A record that is missing or damaged is as good as none. */
export async function readRecord<T>(key: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const path = join(cacheFolder(), `${key}.json`);
  await touch(path);
  return readFile(path, "utf8")
    .then((text) => schema.parse(JSON.parse(text)))
    .catch(() => undefined);
}

export async function writeRecord(key: string, record: object): Promise<void> {
  await makeFolder();
  const temporary = temporaryPath(key, "tmp");
  try {
    await writeFile(temporary, JSON.stringify(record));
    await rename(temporary, join(cacheFolder(), `${key}.json`));
  } finally {
    await rm(temporary, { force: true });
  }
}

/** Removes what has not been used for 30 days. */
export async function removeUnused(): Promise<void> {
  for (const name of (await readdir(cacheFolder())).filter((name) => OUR_FILE.test(name))) {
    const path = join(cacheFolder(), name);
    const stats = await stat(path).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > MAX_UNUSED_MS)
      await rm(path, { force: true }).catch(() => undefined);
  }
}

export async function withLock<T>(key: string, operation: Operation, work: () => Promise<T>): Promise<T> {
  await makeFolder();
  const options = { realpath: false, stale: 8000, update: 1000, onCompromised: () => undefined };
  const release = await retry(() => lock(join(cacheFolder(), key), options), {
    signal: operation.signal,
    attempts: Infinity,
    retryIf: (error) => hasCode(error, "ELOCKED"),
    maxPauseMs: 50,
    onRetry: () => operation.progress("waiting for another fetch of the same image"),
  });
  return work().finally(() => release().catch(() => undefined));
}
