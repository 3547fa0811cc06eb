/** What a volume's size means where LVM, ZFS or Ceph decides it. */
import { formatBytes } from "../../images/size";
import { diskTypeOf } from "./sources";
import type { Volume } from "./volumes";

/** libvirt does not tell the size of an extent or an object. These are the usual one, and those that installers choose. */
const UNITS = [4, 8, 16, 32].map((mib) => mib * 2 ** 20);

/** Whether a volume has these bytes only because the wanted size was rounded up to whole extents or objects. */
export function isRoundedUp(path: string, wantedBytes: number, bytes: number): boolean {
  if (diskTypeOf(path) === "file" || bytes === wantedBytes) return false;
  return UNITS.some((unit) => bytes === Math.ceil(wantedBytes / unit) * unit);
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
