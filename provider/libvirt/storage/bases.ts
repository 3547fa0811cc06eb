/**
 * A base is an image in a pool, shared by the disks that are made from it. It is uploaded, used and removed
 * only during a turn on its name, and an overlay exists before its maker's turn ends.
 */
import { posix } from "node:path";
import { messageOf } from "../../lifecycle/errors";
import { type Host, persistently } from "../host";
import { LibvirtError, type VolumeRef } from "../rpc";
import { attachmentsOf } from "./attachments";
import { holdsFiles, listPools, type Pool, refreshPool } from "./pools";
import { fillVolume, type LocalFile } from "./transfer";
import { CLAIM_MARK, takeTurn, takeTurnIfFree, type Turn } from "./turns";
import {
  allocate,
  currentVolume,
  describeVolume,
  findVolume,
  listedVolume,
  listVolumes,
  removeVolume,
  type Volume,
  type VolumeFormat,
  volumeXml,
} from "./volumes";

/** These names are found in users' pools: never change them. */
const baseName = (sha256: string, format: VolumeFormat): string => `pulumi-base-${sha256}.${format}`;
const isBaseName = (name: string): boolean => /^pulumi-base-[0-9a-f]{64}\.(qcow2|raw)$/.test(name);

/** The base that a volume is, or is a claim on. */
function baseNamedBy({ name }: VolumeRef): string | undefined {
  const [subject = ""] = name.split(CLAIM_MARK);
  return isBaseName(subject) ? subject : undefined;
}

const BATCH = 16;

/** Those of `names` that back no listed volume of the pool. A base's name is its own wherever it is reached from. */
async function backingNothing(host: Host, pool: Pool, names: string[], counts: (backing: string) => boolean) {
  const left = new Set(names);
  const volumes = (await listVolumes(host, pool)).filter((ref) => baseNamedBy(ref) === undefined);
  while (left.size > 0 && volumes.length > 0) {
    for (const volume of await Promise.all(
      volumes.splice(0, BATCH).map((ref) => describeVolume(host, ref)),
    )) {
      if (volume?.backing && counts(volume.backing.path)) left.delete(posix.basename(volume.backing.path));
    }
  }
  return [...left];
}

type Use = "used" | "unused" | { hiddenIn: Pool };

async function useOf(host: Host, base: Volume): Promise<Use> {
  const pools = (await listPools(host)).filter(holdsFiles);
  // A path that is in no pool may lead to this base through a link.
  const otherFolders = pools.filter(({ name }) => name !== base.pool).map(({ folder }) => folder);
  const mayBeThisBase = (path: string) => !otherFolders.includes(posix.dirname(path));
  for (const pool of pools.filter(({ active }) => active)) {
    const unused = await refreshPool(host, pool)
      .then(() => backingNothing(host, pool, [base.name], mayBeThisBase))
      // libvirt stops a pool that it cannot read.
      .catch((error: unknown) => {
        if (!(error instanceof LibvirtError)) throw error;
      });
    if (unused?.length === 0) return "used";
    if (!unused) pool.active = false;
  }
  if ((await attachmentsOf(host, [base.path])).length > 0) return "used";
  const unseen = pools.filter(({ active }) => !active).map(({ name }) => name);
  const hiddenIn = unseen.length > 0 && (await listPools(host)).find(({ name }) => unseen.includes(name));
  return hiddenIn ? { hiddenIn } : "unused";
}

async function removeIfUnused(host: Host, pool: Pool, name: string, turn: Turn): Promise<void> {
  const ref = await listedVolume(host, pool, name);
  const base = ref && (await describeVolume(host, ref));
  if (!base) return;
  const use = await useOf(host, base);
  if (use === "used") return;
  if (use !== "unused") {
    host.operation.warn(
      `Kept the image ${base.path}, since the pool "${use.hiddenIn.name}" is stopped and may hold a disk that ` +
        "needs it. Start or undefine that pool, and the image goes with the next disk that is deleted.",
    );
    return;
  }
  await turn.confirm();
  await removeVolume(host, base.ref);
}

/** The file starts empty and its last bytes follow the check of its hash, so its size shows that it is whole. */
async function provideBase(
  host: Host,
  pool: Pool,
  name: string,
  image: LocalFile,
  turn: Turn,
): Promise<Volume> {
  const found = await findVolume(host, pool, name);
  if (found?.fileBytes === image.sizeBytes) return found;
  if (found && (await useOf(host, found)) === "used") {
    throw new Error(
      `The image ${found.path} has ${found.fileBytes} bytes where ${image.sizeBytes} were uploaded, so something ` +
        "has written to it. Other disks are backed by it, so it was left as it is. Use another pool.",
    );
  }
  await turn.confirm();
  if (found) await removeVolume(host, found.ref);
  const ref = await allocate(host, pool, volumeXml(name, "raw", 0));
  try {
    await fillVolume(host, ref, image);
  } catch (error) {
    // What is left is mended by the next upload, and swept by the next delete.
    await turn
      .confirm()
      .then(() => removeVolume(host.forCleanup(), ref))
      .catch(() => undefined);
    throw error;
  }
  return currentVolume(host, ref);
}

const warnOfLeftover = (host: Host) => (error: unknown) =>
  host.operation.warn(`An image that is no longer needed may be left in its pool: ${messageOf(error)}`);

/** Gives `use` the image as a whole base, which stays afterwards only if some volume is backed by it. */
export function withBase(
  host: Host,
  pool: Pool,
  image: Required<LocalFile>,
  format: VolumeFormat,
  use: (base: Volume, turn: Turn) => Promise<Volume>,
): Promise<Volume> {
  const name = baseName(image.sha256, format);
  return takeTurn(host, pool, name, async (turn) => {
    let made: Volume | undefined;
    try {
      return (made = await use(await persistently(() => provideBase(host, pool, name, image, turn)), turn));
    } finally {
      if (!made?.backing && turn.isLast()) {
        await removeIfUnused(made ? host : host.forCleanup(), pool, name, turn).catch(warnOfLeftover(host));
      }
    }
  });
}

/**
 * Removes the pool's unused bases, with whatever interrupted runs left of bases and claims.
 * @param released The base of a volume that was just deleted, which is worth waiting for.
 */
export async function sweepBases(host: Host, pool: Pool, released?: string): Promise<void> {
  const names = (await listVolumes(host, pool)).map(baseNamedBy).filter((name) => name !== undefined);
  for (const name of await backingNothing(host, pool, names, (path) => posix.dirname(path) === pool.folder)) {
    const take = name === released ? takeTurn : takeTurnIfFree;
    await take(host, pool, name, (turn) => removeIfUnused(host, pool, name, turn));
  }
}
