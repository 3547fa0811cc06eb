/** Images that are files on this machine. */
import { access, constants, stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import pLimit from "p-limit";
import { z } from "zod";
import { untilAborted } from "../lifecycle/abort";
import { hasCode, messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { keyOf, readRecord, writeRecord } from "./cache";
import { type Algorithm, type Digests, Hasher } from "./checksum";
import { hashFile } from "./files";
import { localPath, SourceError } from "./source";

export interface LocalFile {
  location: string;
  path: string;
  sizeBytes: number;
  /** Differs once the file has been written to or replaced. */
  fingerprint: string;
  changedAtMs: number;
}

export async function findLocal(location: string): Promise<LocalFile> {
  const path = localPath(location);
  const stats = await access(path, constants.R_OK)
    .then(() => stat(path, { bigint: true }))
    .catch((error: unknown) => {
      if (!hasCode(error, "ENOENT")) throw new SourceError(`Cannot read ${location}: ${messageOf(error)}.`);
      const advice = isAbsolute(path) ? "Check the path" : `A relative path starts from ${process.cwd()}`;
      throw new SourceError(`There is no file ${location}. ${advice}.`);
    });
  if (!stats.isFile()) throw new SourceError(`${location} is not a regular file. Give the file's own path.`);
  const fingerprint = [stats.dev, stats.ino, stats.size, stats.mtimeNs].join();
  return { location, path, sizeBytes: Number(stats.size), fingerprint, changedAtMs: Number(stats.ctimeMs) };
}

export async function assertUnchanged({ location, fingerprint }: LocalFile): Promise<void> {
  if ((await findLocal(location)).fingerprint === fingerprint) return;
  throw new SourceError(`${location} changed while it was being read. Try again once nothing writes to it.`);
}

const digestsSchema = z.object({
  sha256: z.string(),
  md5: z.string().optional(),
  sha512: z.string().optional(),
});

/** Within a file system's coarsest tick, a file can change again and keep its times. */
const TIMESTAMP_RESOLUTION_MS = 2000;

/** Resources that name the same file then find the first one's record. Hashing has only one thread anyway. */
const oneAtATime = pLimit(1);

/** Remembered by the file's times, so that a preview does not read gigabytes again. */
export async function localDigests(
  file: LocalFile,
  algorithm: Algorithm,
  operation: Operation,
): Promise<Digests & { sha256: string }> {
  const key = keyOf("file", file.fingerprint, file.changedAtMs);
  const recorded = await readRecord(key, digestsSchema);
  if (recorded?.[algorithm]) return recorded;
  const hashing = oneAtATime(async () => {
    const known = await readRecord(key, digestsSchema);
    if (known?.[algorithm]) return known;
    const isOldEnough = Date.now() - file.changedAtMs > TIMESTAMP_RESOLUTION_MS;
    const hasher = new Hasher(algorithm);
    await hashFile(file.path, hasher, operation);
    await assertUnchanged(file);
    const digests = { ...known, ...hasher.finish() };
    if (isOldEnough) await writeRecord(key, digests).catch(() => undefined);
    return digests;
  });
  return untilAborted(hashing, operation.signal);
}

const silentOperation: Operation = {
  signal: new AbortController().signal,
  progress: () => undefined,
  warn: () => undefined,
  hide: () => undefined,
  isSecret: () => false,
  succeeded: Promise.resolve(true),
  withoutDeadline: (wait) => wait(),
};

/** The SHA-256 of a local file as it is, compressed or not. */
export async function localContentHash(location: string): Promise<string> {
  return (await localDigests(await findLocal(location), "sha256", silentOperation)).sha256;
}
