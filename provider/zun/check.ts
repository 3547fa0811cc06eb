import { findShellOperator } from "../formats/shell-words";
import type { Check, Context } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { formatPath, isRecord, type Path } from "../lifecycle/paths";
import {
  changedSince,
  requireMicroversions,
  requirePortSecurity,
  type Session,
  type Volume,
} from "../openstack";
import { Zun } from "./api";
import { fields, type Inputs } from "./fields";
import { type Mount } from "./values";
import { type MountedVolume, resolveReferences } from "./references";

const FORMATS = "Zun formats a volume that does not mount as ext4, such as one with XFS, Btrfs or partitions";

const formatWarning = (field: Path, volume: string) =>
  `${formatPath(field)}: ${FORMATS}, and all its data is then lost. If ${volume} is empty or ext4, set ` +
  "allowFormat: true to silence this.";

/** The `up` checks these again, but by then it is too late to read a warning. */
function warnOfUnknownMounts(operation: Operation, mounts: unknown, olds: Mount[] = []): void {
  const listed: unknown[] = Array.isArray(mounts) ? mounts : [mounts];
  listed.forEach((mount, index) => {
    const { volumeId, allowFormat } = isRecord(mount) ? mount : { volumeId: mount };
    const wasMounted = olds.some((old) => old.volumeId === volumeId);
    if (volumeId !== undefined && allowFormat !== true && !wasMounted)
      operation.warn(formatWarning(["mounts", index, "volumeId"], "the volume"));
  });
}

/** Cinder cannot tell what a volume holds. Only one that Zun has mounted now is known to be safe with it. */
async function isMountedByZun(zun: Zun, { attachments }: Volume): Promise<boolean> {
  for (const { server_id: id } of attachments) if (id && (await zun.find(id))) return true;
  return false;
}

async function checkFormatting(context: Context<Session>, zun: Zun, mounted: MountedVolume): Promise<void> {
  const { field, volume, allowFormat } = mounted;
  if (allowFormat || (await isMountedByZun(zun, volume))) return;
  if (volume.bootable === "true") {
    throw new InputError(
      field,
      `the volume ${volume.id} is bootable, and ${FORMATS}. Mount another, or set allowFormat: true if its data may go.`,
    );
  }
  context.warn(formatWarning(field, `the volume ${volume.id}`));
}

export const check: Check<Inputs, Session> = {
  inputs(operation, { known: { command, image }, unknown, given, olds }) {
    if (unknown.has("mounts")) warnOfUnknownMounts(operation, given.mounts, olds?.mounts);
    if (image?.includes("@")) {
      operation.warn(
        'image: Zun ignores a digest, and runs the tag, or else "latest". Pin the image by a tag.',
      );
    }
    const operator = typeof command === "string" && findShellOperator(command);
    if (!operator) return;
    operation.warn(
      `command: no shell runs it, so ${operator} is passed on as a word. For a shell, write ["sh", "-c", "…"].`,
    );
  },

  async withService(context, { known, olds }) {
    const zun = await Zun.of(context.session);
    requireMicroversions(fields, known, "Zun", zun.version);
    const changed = changedSince(olds, known);
    if (changed.cpuPolicy === "dedicated") {
      context.warn(
        'cpuPolicy: "dedicated" needs the cloud to have CpuSetFilter and CPU pinning on. Without the filter, Zun ' +
          "leaves a container that only an administrator can delete.",
      );
    }
    const { volumes, attachments } = await resolveReferences(context.session, changed);
    if (known.securityGroups?.length)
      requirePortSecurity(attachments.flatMap(({ network }) => network ?? []));
    for (const mounted of volumes) await checkFormatting(context, zun, mounted);
  },
};
