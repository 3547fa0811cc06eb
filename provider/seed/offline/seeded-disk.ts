/** Seeds an image that has no cloud-init, by editing a local overlay on it. */

import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf } from "../../lifecycle/errors";
import type { Operation } from "../../lifecycle/operation";
import type { MinionKey } from "../salt";
import type { SeedSettings } from "../fields";
import { guestSettings } from "../settings";
import { editRoot } from "./find-root";
import { type ImageFile, editInOverlay } from "./overlay";
import { requireSeedTools, run } from "./tools";
import { withUnlinkedFile } from "./unlinked-file";
import { writeSettings } from "./write-settings";

export interface SeededDiskRequest {
  settings: SeedSettings;
  /** The VM's name. */
  name: string;
  minionKey?: MinionKey;
  /** A local file that names no backing or data file. It is only read. */
  image: ImageFile;
  volume: {
    format: "qcow2" | "raw";
    /** The disk's size as the guest sees it. The image's own, if left out. */
    sizeBytes?: number;
    /** A copy of `image` on the host. With it, the result is a small qcow2 overlay that names that copy. */
    backing?: ImageFile;
  };
}

function reasonFor(error: unknown): string {
  const inUse = /Failed to get .*lock/.test(messageOf(error));
  if (inUse) return "The image is in use by a running guest. Stop that guest, or use a copy.";
  return `${messageOf(error).replace(/\.?$/, ".")} An image with cloud-init can use seed: "cloud-init" instead.`;
}

async function seedOverlay(request: SeededDiskRequest, overlay: string, signal: AbortSignal): Promise<void> {
  const guest = guestSettings(request.settings, request.name);
  const image = { ...request.image, path: resolve(request.image.path) };
  const edit = (disk: string) =>
    editRoot(disk, signal, (root) => writeSettings(root, guest, request.minionKey));
  try {
    await editInOverlay(image, overlay, edit, signal);
  } catch (cause) {
    signal.throwIfAborted();
    throw new Error(`seed: "qemu-nbd" could not edit the image. ${reasonFor(cause)}`, { cause });
  }
}

/** Gives `use` the content of the VM's volume, in a file that holds secrets and is gone afterwards. */
export async function withSeededDisk<T>(
  request: SeededDiskRequest,
  operation: Pick<Operation, "signal" | "progress">,
  use: (file: { path: string; sizeBytes: number }) => Promise<T>,
): Promise<T> {
  requireSeedTools({ seed: "qemu-nbd" });
  const { format, sizeBytes, backing } = request.volume;
  const qemuImg = (...args: string[]) => run("qemu-img", args, operation.signal);
  const useFile = async (path: string) => use({ path, sizeBytes: (await stat(path)).size });

  return withUnlinkedFile(async (overlay) => {
    operation.progress("seeding the disk");
    await seedOverlay(request, overlay, operation.signal);
    if (sizeBytes !== undefined) await qemuImg("resize", "-f", "qcow2", overlay, String(sizeBytes));
    if (backing) {
      await qemuImg("rebase", "-u", "-f", "qcow2", "-b", backing.path, "-F", backing.format, overlay);
      return useFile(overlay);
    }
    return withUnlinkedFile(async (whole) => {
      await qemuImg("convert", "-f", "qcow2", "-O", format, overlay, whole);
      return useFile(whole);
    });
  });
}
