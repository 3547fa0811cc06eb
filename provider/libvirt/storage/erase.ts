/**
 * LVM gives a deleted volume's extents to the next one as they are. `lvcreate` then finds the old partition table or
 * file system, asks whether to wipe it, and fails, since libvirt gives no answer.
 */
import type { Host } from "../host";
import { LibvirtError, type VolumeRef } from "../rpc";
import type { Pool } from "./pools";
import { writeVolume } from "./transfer";
import { describeVolume, removeVolume, type Volume } from "./volumes";

/** Signatures lie this near to one end of a device. It is also the whole of a usual seed, with its secrets. */
const END_BYTES = 4 * 2 ** 20;

async function eraseEnds(host: Host, { ref, fileBytes }: Volume): Promise<void> {
  const zeros = Buffer.alloc(Math.min(END_BYTES, fileBytes));
  for (const offset of new Set([0, fileBytes - zeros.length])) await writeVolume(host, ref, zeros, offset);
}

/** Never for another's volume: the host may have it mounted, and only the removal would be refused. */
export async function removeOwnVolume(host: Host, pool: Pool, ref: VolumeRef): Promise<void> {
  try {
    const volume = pool.type === "logical" && (await describeVolume(host, ref));
    if (volume) await eraseEnds(host, volume);
  } catch (error) {
    // libvirt may still be writing it for a run that has died, which the removal waits for.
    if (!(error instanceof LibvirtError)) throw error;
  }
  await removeVolume(host, ref);
}
