/** Lets an image be sent on while it is still being downloaded. Its last bytes wait until it is verified. */
import { open } from "node:fs/promises";
import type { Operation } from "../lifecycle/operation";
import type { Digest } from "./checksum";
import { compressionOf } from "./compression";
import { downloadKey, type Image } from "./fetch";
import { HEAD_BYTES, identify } from "./format";
import { GrowingFile } from "./growing-file";
import { redactUrl, type Source, SourceError } from "./source";

export interface ArrivingImage extends Pick<Image, "format" | "sizeBytes" | "virtualSizeBytes"> {
  /** Only for messages. */
  path: string;
  /** What it must have, if its checksum says. */
  sha256: string | undefined;
  download: GrowingFile;
  /** Throws before the last block unless the whole is verified. A block is overwritten once the next is asked for. */
  blocks(): AsyncIterable<Buffer>;
}

/** It must leave nothing behind when `blocks` throws. `undefined` says that it needs the whole image. */
export type UseArriving<T> = (image: ArrivingImage) => Promise<T> | undefined;

async function useIfPossible<T>(
  download: GrowingFile,
  source: Source,
  expected: Digest | undefined,
  signal: AbortSignal,
  use: UseArriving<T>,
): Promise<{ result: T } | undefined> {
  // It has been renamed if the download has just ended.
  const file = await open(download.path).catch(() => undefined);
  if (!file) return undefined;
  try {
    const { sizeBytes } = download;
    const head = await download.readInto(Buffer.alloc(HEAD_BYTES), file, 0, signal);
    if (!source.verbatim && compressionOf(head)) return undefined;
    const path = redactUrl(source.location);
    const { format, virtualSizeBytes = sizeBytes } = identify(head, sizeBytes, path, source.verbatim);
    const sha256 = expected?.algorithm === "sha256" ? expected.hex : undefined;
    const blocks = () => download.blocks(file, signal);
    const using = use({ path, format, sizeBytes, virtualSizeBytes, sha256, download, blocks });
    return using && { result: await using };
  } catch (error) {
    // The fetch then has either the better explanation, or the image.
    if (download.state === "abandoned" || error instanceof SourceError) return undefined;
    throw error;
  } finally {
    await file.close();
  }
}

/** Returns what `use` made of the arriving image, or else the whole image. */
export async function fetchWhileUsing<T>(
  source: Source,
  expected: Digest | undefined,
  operation: Operation,
  fetch: (operation: Operation) => Promise<Image>,
  use: UseArriving<T>,
): Promise<{ result: T } | { image: Image }> {
  const stop = new AbortController();
  const signal = AbortSignal.any([operation.signal, stop.signal]);
  const fetching = fetch({ ...operation, signal });
  const ended = fetching.then(
    () => undefined,
    () => undefined,
  );
  try {
    const download = await Promise.race([GrowingFile.of(downloadKey(source, expected), signal), ended]);
    const used = download && (await useIfPossible(download, source, expected, signal, use));
    await ended;
    return used ?? { image: await fetching };
  } finally {
    stop.abort();
    await ended;
  }
}
