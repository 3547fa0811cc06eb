/** Copies volumes between hosts through this machine, so the hosts need no way to each other. */
import { createHash } from "node:crypto";
import type { End } from "../../../lifecycle/definition";
import type { Host } from "../../host";
import type { Chunk } from "../../rpc";
import * as storage from "../../storage";
import { volumeCalls } from "../../storage/api";
import { withBaseImage } from "../../storage/base-images";
import type { LocalFile } from "../../storage/transfer";
import type { MovingVolume } from "./volumes";

const SPARSE = 1;
const ZEROS = Buffer.alloc(256 * 1024);

async function* blocksOf(host: Host, { ref: volume }: storage.Volume): AsyncGenerator<Buffer> {
  const { readable, writable } = new TransformStream<Chunk, Chunk>();
  const writer = writable.getWriter();
  const write = (chunk: Chunk) => writer.write(chunk);
  host
    .download(volumeCalls.download, { volume, offset: 0, length: 0, flags: SPARSE }, write, write)
    .then(() => writer.close())
    .catch((error: unknown) => writer.abort(error));
  for await (const chunk of readable) {
    if (typeof chunk !== "number") yield chunk;
    else for (let left = chunk; left > 0; left -= ZEROS.length) yield ZEROS.subarray(0, left);
  }
}

/** The host must have a connection of its own, which waits for as long as the reader does. */
export const remoteFile = (host: Host, volume: storage.Volume): LocalFile => ({
  path: volume.path,
  sizeBytes: volume.fileBytes,
  blocks: () => blocksOf(host, volume),
});

/** A base image of ours has it in its name. */
export const sha256InName = ({ name }: storage.Volume) => /^pulumi-base-([0-9a-f]{64})\./.exec(name)?.[1];

async function sha256Of(host: Host, volume: storage.Volume): Promise<string> {
  host.operation.progress(`reading ${volume.name}`);
  const hash = createHash("sha256");
  for await (const block of blocksOf(host, volume)) hash.update(block);
  return hash.digest("hex");
}

/** A qcow2 file names its backing file at the end of its header, which has the first cluster to itself. */
async function setBackingFile(host: Host, { ref, path }: storage.Volume, backing: string): Promise<void> {
  const start = await storage.readVolume(host, ref, 24);
  const [offset, name] = [Number(start.readBigUInt64BE(8)), Buffer.from(backing)];
  if (offset === 0 || offset + name.length > 2 ** start.readUInt32BE(20))
    throw new Error(`The header of ${path} has no room to name ${backing}.`);
  const header = await storage.readVolume(host, ref, offset);
  header.writeUInt32BE(name.length, 16);
  await storage.writeVolume(host, ref, Buffer.concat([header, name]));
}

/** A disk that QEMU is going to copy is only made, empty. The image beneath a disk is sent unless the pool has it. */
export async function copyVolume(
  { source, target }: Record<End, Host>,
  moving: MovingVolume,
  pool: storage.Pool,
) {
  const { volume, backing, sizeBytes, liveDisk } = moving;
  const copy = { pool, name: moving.copyName, format: moving.format as storage.VolumeFormat };
  const upload = () => storage.createWithContent(target, copy, remoteFile(source, volume));
  target.operation.progress(`copying ${volume.name}`);
  if (!backing)
    return liveDisk === undefined ? upload() : storage.createEmpty(target, { ...copy, sizeBytes });

  const sha256 = sha256InName(backing.volume) ?? (await sha256Of(source, backing.volume));
  const format = backing.format as storage.VolumeFormat;
  const image = {
    ...remoteFile(source, backing.volume),
    sha256,
    publishedSha256: sha256,
    format,
    virtualSizeBytes: sizeBytes,
  };
  if (liveDisk !== undefined)
    return storage.createFromImage(target, { ...copy, image, clone: "overlay", field: "uri" });
  return withBaseImage(target, pool, image, format, async (base, lock) => {
    const overlay = await upload();
    await setBackingFile(target, overlay, base.path);
    await lock.confirm();
    return { ...overlay, backing: { path: base.path, format } };
  });
}
