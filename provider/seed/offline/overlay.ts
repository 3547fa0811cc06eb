/** Lets ordinary programs edit an image as a raw file, and collects their changes in a qcow2 overlay. */

import { constants } from "node:fs";
import { join } from "node:path";
import { canAccess, findTool, MountError, run, whileMounted } from "./tools";
import { withUnlinkedFile } from "./unlinked-file";

export interface ImageFile {
  path: string;
  format: string;
}

type Edit = (rawDisk: string) => Promise<void>;

/** Takes a folder, the overlay and fusermount. Unmounting ends nbdfuse, which ends its qemu-nbd. */
const SERVE = `
exec 3<&0
{
  read -r _ <&3
  until "$3" -uz "$1/mount" || ! kill -0 $$; do sleep 0.05; done 2>/dev/null
  rm -f "$1/ready"
  rmdir "$1/mount" "$1"
} &
exec nbdfuse --pidfile "$1/ready" "$1/mount/disk" --socket-activation qemu-nbd --format=qcow2 "$2" 3<&-`;

/** Returns false, having changed nothing, where FUSE is missing or not allowed. */
async function editThroughFuse(overlay: string, edit: Edit, signal: AbortSignal): Promise<boolean> {
  const fusermount = findTool("fusermount3") ?? findTool("fusermount");
  if (!fusermount || !findTool("nbdfuse") || !canAccess("/dev/fuse", constants.R_OK | constants.W_OK))
    return false;
  try {
    await whileMounted(SERVE, [overlay, fusermount], signal, (mountPoint) => edit(join(mountPoint, "disk")));
    return true;
  } catch (error) {
    if (error instanceof MountError) return false;
    throw error;
  }
}

function createOverlay(overlay: string, base: ImageFile, signal: AbortSignal): Promise<string> {
  return run("qemu-img", ["create", "-f", "qcow2", "-b", base.path, "-F", base.format, overlay], signal);
}

/** Slower, since the whole image is copied and then compared. */
function editRawCopy(image: ImageFile, overlay: string, edit: Edit, signal: AbortSignal): Promise<void> {
  return withUnlinkedFile(async (copy) => {
    await run("qemu-img", ["convert", "-f", image.format, "-O", "raw", image.path, copy], signal);
    await edit(copy);
    await createOverlay(overlay, { path: copy, format: "raw" }, signal);
    await run("qemu-img", ["rebase", "-f", "qcow2", "-b", image.path, "-F", image.format, overlay], signal);
  });
}

/** Makes `overlay` an overlay on `image` that holds what `edit` wrote. The image is only read. */
export async function editInOverlay(
  image: ImageFile,
  overlay: string,
  edit: Edit,
  signal: AbortSignal,
): Promise<void> {
  await createOverlay(overlay, image, signal);
  if (!(await editThroughFuse(overlay, edit, signal))) await editRawCopy(image, overlay, edit, signal);
}
