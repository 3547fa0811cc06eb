/** What a volume's size means where LVM or ZFS decides it. */
import { formatBytes } from "../../images/size";
import { diskTypeOf } from "./sources";
import type { Volume } from "./volumes";

/** libvirt does not tell a volume group's extent size. This is the largest that installers choose. */
const MAX_EXTENT_BYTES = 32 * 2 ** 20;

/** Whether a volume has these bytes only because LVM rounded the wanted size up to whole extents. */
export function isRoundedUp(path: string, wantedBytes: number, bytes: number): boolean {
  return diskTypeOf(path) === "block" && bytes > wantedBytes && bytes - wantedBytes < MAX_EXTENT_BYTES;
}

/** Why the volume cannot get this size, if it cannot. A running VM can still be told of a device that has grown. */
export function growthProblem({ path, fileBytes }: Volume, bytes: number): string | undefined {
  if (diskTypeOf(path) !== "block" || fileBytes >= bytes) return undefined;
  const size = `${bytes / 2 ** 20}M`;
  const [, dataset] = /^\/dev\/zvol\/(.*)/.exec(path) ?? [];
  const command =
    dataset === undefined ? `lvextend -L ${size} ${path}` : `zfs set volsize=${size} ${dataset}`;
  return (
    `libvirt cannot grow a block device, and this one has ${formatBytes(fileBytes)}. ` +
    `Run \`${command}\` on the host, and then \`pulumi up\` again.`
  );
}
