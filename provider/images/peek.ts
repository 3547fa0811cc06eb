/** Reads the start of a source, which is cheap enough for a preview. It writes nothing. */
import type { Operation } from "../lifecycle/operation";
import { inMemory, withBytes } from "./bytes";
import { type Compression, compressionOf, decompressHead } from "./compression";
import type { Encoding } from "./encoding";
import { type Format, HEAD_BYTES, identify } from "./format";
import { readStart, type Start } from "./http";
import { findLocal } from "./local";
import { sizeLimit } from "./size";
import { isUrl, redactUrl, type Source } from "./source";

export interface ImageSummary {
  /** Unknown only for a compressed file whose start decompresses to too few bytes. */
  format?: Format;
  virtualSizeBytes?: number;
  /** Of the content, so usually unknown for a compressed file. */
  sizeBytes?: number;
  compression?: Compression;
  /** What the server applies on the way, and not every client undoes. */
  encoding?: Encoding;
}

/** bzip2 yields nothing before the end of a block, which can be 900 kB away. */
const START_BYTES = 2 ** 20;

async function startOf(location: string, operation: Operation): Promise<Omit<Start, "complete">> {
  if (isUrl(location)) return readStart(location, START_BYTES, operation);
  const { path, sizeBytes } = await findLocal(location);
  const bytes = await withBytes(path, (file) => file.read(0, START_BYTES));
  return { bytes, sizeBytes };
}

export async function peek({ location, verbatim }: Source, operation: Operation): Promise<ImageSummary> {
  const label = redactUrl(location);
  const { bytes, sizeBytes, encoding } = await startOf(location, operation);
  if (isUrl(location)) sizeLimit(label)(sizeBytes ?? 0);
  const compression = verbatim ? undefined : compressionOf(bytes);
  if (!compression)
    return { ...identify(bytes.subarray(0, HEAD_BYTES), sizeBytes, label, verbatim), sizeBytes, encoding };
  const head = await decompressHead(inMemory(bytes), compression);
  return { ...(head && identify(head, undefined, label)), compression, encoding };
}
