/** A volume's bytes, in libvirt streams. */
import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { blocksOf } from "../../images/files";
import type { GrowingFile } from "../../images/growing-file";
import { meter } from "../../images/size";
import type { Host } from "../host";
import type { Chunk, VolumeRef } from "../rpc";
import { volumeCalls } from "./api";
import type { Volume } from "./volumes";

export interface LocalFile {
  path: string;
  sizeBytes: number;
  /** If given, the file's end is sent only once the whole has been seen to match. */
  sha256?: string;
  /** Reads it, if `path` is on another host or is a URL. */
  blocks?: () => AsyncIterable<Buffer>;
  /** The download that `blocks` follows, which checks the hash itself and shows its own progress. */
  download?: GrowingFile;
}

export type Content = Buffer | LocalFile;

const SPARSE = 1;
const ZEROS = Buffer.alloc(256 * 1024);

async function* chunksOf(host: Host, file: LocalFile, sparse: boolean): AsyncGenerator<Chunk> {
  const showProgress = meter(host.operation, "uploaded", file.sizeBytes);
  const hash = file.sha256 === undefined || file.download ? undefined : createHash("sha256");
  const changed = () =>
    new Error(`${file.path} changed while it was being uploaded. Run \`pulumi up\` again.`);
  let sent = 0;
  for await (const block of file.blocks?.() ?? blocksOf(file.path)) {
    sent += block.length;
    if (sent > file.sizeBytes) throw changed();
    hash?.update(block);
    if (sent === file.sizeBytes && hash && hash.digest("hex") !== file.sha256) throw changed();
    for (let at = 0; at < block.length; at += ZEROS.length) {
      const part = block.subarray(at, at + ZEROS.length);
      yield sparse && part.equals(ZEROS) ? part.length : part;
    }
    if (file.download?.state !== "growing") showProgress(sent);
  }
  if (sent < file.sizeBytes) throw changed();
}

function send(
  host: Host,
  volume: VolumeRef,
  content: Content,
  offset: number,
  sparse: boolean,
): Promise<void> {
  const args = { volume, offset, length: 0, flags: sparse ? SPARSE : 0 };
  return host.upload(volumeCalls.upload, args, () =>
    Buffer.isBuffer(content) ? [content] : chunksOf(host, content, sparse),
  );
}

/** Writes an empty file from start to end, so that it has its full size only once it is whole. Zeros take no room. */
export function fillVolume(host: Host, volume: VolumeRef, content: Content): Promise<void> {
  return send(host, volume, content, 0, true);
}

/** Writes over the bytes of a volume's file, which grows if need be and never shrinks. */
export function writeVolume(host: Host, volume: VolumeRef, content: Content, offset = 0): Promise<void> {
  return host.retryOnLostReply(() => send(host, volume, content, offset, false));
}

/** The start of a volume's file, or all of it if it is shorter. */
export function readVolume(host: Host, volume: VolumeRef, maxBytes: number): Promise<Buffer> {
  return host.retryOnLostReply(async () => {
    const chunks: Buffer[] = [];
    const args = { volume, offset: 0, length: maxBytes, flags: 0 };
    await host.download(volumeCalls.download, args, (chunk) => chunks.push(chunk));
    return Buffer.concat(chunks);
  });
}

/** Copies a volume's file to one on this machine that only its owner can read. */
export function downloadVolume(host: Host, { ref: volume, fileBytes }: Volume, path: string): Promise<void> {
  const showProgress = meter(host.operation, "downloaded", fileBytes);
  return host.retryOnLostReply(async () => {
    const file = await open(path, "w", 0o600);
    let received = 0;
    const onData = (chunk: Buffer) =>
      file.appendFile(chunk).then(() => showProgress((received += chunk.length)));
    const args = { volume, offset: 0, length: 0, flags: 0 };
    await host.download(volumeCalls.download, args, onData).finally(() => file.close());
  });
}
