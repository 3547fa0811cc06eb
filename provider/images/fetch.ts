/** Turns a source into a verified, decompressed file on this machine. */
import { rename, rm, stat } from "node:fs/promises";
import { z } from "zod";
import type { Operation } from "../lifecycle/operation";
import { withBytes } from "./bytes";
import {
  contentPath,
  keyOf,
  leftoverFiles,
  readRecord,
  removeUnused,
  touch,
  withLock,
  temporaryPath,
  writeRecord,
} from "./cache";
import { type Digest, formatDigest } from "./checksum";
import { type Compression, compressionOf, COMPRESSIONS } from "./compression";
import { download, isSameVersion, versionSchema } from "./download";
import { decompressToFile } from "./files";
import { HEAD_BYTES, identify, type Identity } from "./format";
import { GrowingFile } from "./growing-file";
import { get, withRetries } from "./http";
import { assertUnchanged, type LocalFile, localDigests } from "./local";
import { redactUrl, type Source, withoutUserInfo } from "./source";
import { verify } from "./verify";

export interface Image extends Identity {
  /** In the cache, or the user's own file: only read it. */
  path: string;
  sizeBytes: number;
  /** The file's size for a format whose header does not tell. */
  virtualSizeBytes: number;
  /** Of the file at `path`. */
  sha256: string;
  /** Of the file as published. */
  publishedSha256: string;
  compression?: Compression;
}

const entrySchema = z.object({
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
  publishedSha256: z.string(),
  sizeBytes: z.number(),
  compression: z.enum(COMPRESSIONS).optional(),
  version: versionSchema.optional(),
  /** When the server last confirmed it. */
  checkedAtMs: z.number().optional(),
});

type Entry = z.infer<typeof entrySchema>;

const headOf = (path: string) => withBytes(path, (bytes) => bytes.read(0, HEAD_BYTES));

async function imageOf(source: Source, entry: Entry, path = contentPath(entry.sha256)): Promise<Image> {
  const { sha256, publishedSha256, sizeBytes, compression } = entry;
  const label = redactUrl(source.location);
  const { format, virtualSizeBytes = sizeBytes } = identify(
    await headOf(path),
    sizeBytes,
    label,
    source.verbatim,
  );
  return { path, format, sizeBytes, virtualSizeBytes, sha256, publishedSha256, compression };
}

async function cachedEntry(key: string): Promise<Entry | undefined> {
  const entry = await readRecord(key, entrySchema);
  if (!entry) return undefined;
  await touch(contentPath(entry.sha256));
  const stats = await stat(contentPath(entry.sha256)).catch(() => undefined);
  return stats?.size === entry.sizeBytes ? entry : undefined;
}

function digestKey(digest: Digest, { verbatim = false }: Source): string {
  return keyOf(formatDigest(digest), verbatim);
}

/** The image with this digest, if the cache has it. */
export async function cachedImage(source: Source, digest: Digest): Promise<Image | undefined> {
  const entry = await cachedEntry(digestKey(digest, source));
  return entry && imageOf(source, entry);
}

/** Moves a published file into the cache, or its content if it is compressed. What is not an image stays out. */
async function addToCache(
  source: Source,
  published: string,
  sha256: string,
  key: string,
  operation: Operation,
) {
  const compression = source.verbatim ? undefined : compressionOf(await headOf(published));
  const decompressed = temporaryPath(key, "expanding");
  await Promise.all((await leftoverFiles(key, "expanding")).map((path) => rm(path, { force: true })));
  try {
    const content = await withBytes(published, (bytes) =>
      compression
        ? decompressToFile(bytes, compression, decompressed, redactUrl(source.location), operation)
        : { sha256, sizeBytes: bytes.size },
    );
    const entry: Entry = { ...content, publishedSha256: sha256, compression };
    const { path } = await imageOf(source, entry, compression ? decompressed : published);
    await rename(path, contentPath(entry.sha256));
    await removeUnused();
    return entry;
  } finally {
    await rm(decompressed, { force: true });
  }
}

async function isCurrent(url: string, { version }: Entry, operation: Operation): Promise<boolean> {
  if (version?.validator === undefined) return false;
  const reply = await withRetries(url, operation, () => get(url, {}, operation.signal));
  reply.close();
  return isSameVersion(version, reply);
}

export function downloadKey(source: Source, expected: Digest | undefined): string {
  return expected
    ? digestKey(expected, source)
    : keyOf(withoutUserInfo(source.location), source.verbatim ?? false);
}

async function downloadToCache(
  source: Source,
  expected: Digest | undefined,
  key: string,
  operation: Operation,
): Promise<Entry> {
  try {
    const { path, sha256, version } = await download(source.location, expected, key, operation);
    const entry = await addToCache(source, path, sha256, key, operation).finally(() =>
      rm(path, { force: true }),
    );
    // Only the rename shows that no other run has taken the file over and written to it.
    GrowingFile.end(key, "verified");
    return { ...entry, version };
  } finally {
    GrowingFile.end(key, "abandoned");
  }
}

export async function fetchUrl(
  source: Source,
  expected: Digest | undefined,
  operation: Operation,
): Promise<Image> {
  const startedAtMs = Date.now();
  const cached = expected && (await cachedImage(source, expected));
  if (cached) return cached;
  const key = downloadKey(source, expected);
  return withLock(key, operation, async () => {
    let entry = await cachedEntry(key);
    const checkedAtMs = entry?.checkedAtMs ?? 0;
    const checkedMeanwhile = checkedAtMs > startedAtMs && checkedAtMs <= Date.now();
    if (entry && (expected || checkedMeanwhile)) return imageOf(source, entry);
    if (!entry || !(await isCurrent(source.location, entry, operation)))
      entry = await downloadToCache(source, expected, key, operation);
    await writeRecord(key, { ...entry, checkedAtMs: Date.now() });
    return imageOf(source, entry);
  });
}

export async function fetchLocal(
  source: Source,
  file: LocalFile,
  expected: Digest | undefined,
  operation: Operation,
): Promise<Image> {
  const digests = await localDigests(file, expected?.algorithm ?? "sha256", operation);
  verify(source.location, expected, digests);
  const { sha256 } = digests;
  if (source.verbatim || !compressionOf(await headOf(file.path))) {
    return imageOf(source, { sha256, publishedSha256: sha256, sizeBytes: file.sizeBytes }, file.path);
  }
  const key = digestKey({ algorithm: "sha256", hex: sha256 }, source);
  return withLock(key, operation, async () => {
    const cached = await cachedEntry(key);
    if (cached) return imageOf(source, cached);
    const entry = await addToCache(source, file.path, sha256, key, operation);
    await assertUnchanged(file);
    await writeRecord(key, entry);
    return imageOf(source, entry);
  });
}
