/**
 * The volumes of `volumeSizeGiB` mounts. Zun can make them itself, but it leaves them behind, nameless, when
 * no host is found, and deletes them, data and all, when a container fails to start again.
 */
import type { Context, CreateContext } from "../lifecycle/definition";
import { markLabels, NONCE_LABEL } from "../lifecycle/marks";
import { done, failed, pending, waitFor } from "../lifecycle/wait";
import { deleteVolume, findVolume, type Session, type Volume } from "../openstack";
import { type Outputs } from "./fields";
import { type Mount, plainPath } from "./values";

/** Which mount a volume is for. It is on users' volumes, so it never changes. */
const PATH_LABEL = "pulumi_mount_path";

export const newVolumesIn = (mounts: Mount[] = []): Mount[] =>
  mounts.filter((mount) => mount.volumeSizeGiB !== undefined);

export async function volumesMarked(session: Session, nonce: string): Promise<Volume[]> {
  const query = { metadata: JSON.stringify({ [NONCE_LABEL]: nonce }) };
  const listed = await session.service("volume").list<Volume>("/volumes/detail", "volumes", { query });
  // Cinder ignores a filter that its operator has not allowed.
  return listed.filter(({ metadata }) => metadata?.[NONCE_LABEL] === nonce);
}

const isFor = (volume: Volume, { mountPath, volumeSizeGiB }: Mount) =>
  volume.metadata?.[PATH_LABEL] === plainPath(mountPath) &&
  volume.size === volumeSizeGiB &&
  !/error|deleting/.test(volume.status);

/** Volume ids by mount path. */
export function assignVolumes(volumes: Volume[], mounts: Mount[]): Record<string, string> {
  const inUseFirst = volumes.toSorted((a, b) => b.attachments.length - a.attachments.length);
  return Object.fromEntries(
    mounts.flatMap((mount) => {
      const volume = inUseFirst.find((one) => isFor(one, mount));
      return volume ? [[mount.mountPath, volume.id]] : [];
    }),
  );
}

async function makeVolume(context: CreateContext<Session, Outputs>, mount: Mount): Promise<string> {
  const { session } = context;
  const mountPath = plainPath(mount.mountPath);
  const metadata = { ...markLabels(context.mark), [PATH_LABEL]: mountPath };
  const volume = { name: `${context.name}:${mountPath}`.slice(0, 255), size: mount.volumeSizeGiB, metadata };
  return (await session.service("volume").post<{ volume: Volume }>("/volumes", { volume })).volume.id;
}

/** Makes those that an earlier try has not, and returns their ids by mount path. */
export async function provideVolumes(
  context: CreateContext<Session, Outputs>,
  mounts: Mount[],
): Promise<Record<string, string>> {
  const { session } = context;
  const earlier = await volumesMarked(session, context.mark.nonce);
  const ids = assignVolumes(earlier, mounts);
  await removeVolumes(
    context,
    earlier.filter(({ id }) => !Object.values(ids).includes(id)),
  );
  for (const mount of mounts) ids[mount.mountPath] ??= await makeVolume(context, mount);
  for (const [mountPath, id] of Object.entries(ids)) {
    const progressOf = (volume?: Volume) => {
      if (volume?.status === "creating") return pending(`making the volume for ${mountPath}`);
      if (volume?.status === "available") return done();
      return failed(
        `Cinder could not make the volume for ${mountPath}: it is ${volume?.status ?? "gone"}. See \`openstack volume message list\`.`,
      );
    };
    await waitFor(() => findVolume(session, id), progressOf, context);
  }
  return ids;
}

/** @param container Whose they were. One that something else has attached since is kept. */
export async function removeVolumes(
  context: Context<Session>,
  volumes: Volume[],
  container?: string,
): Promise<void> {
  for (const { id, attachments } of volumes) {
    const other = attachments.find(({ server_id }) => server_id !== container);
    if (other) {
      context.warn(`The volume ${id} is kept, since it is attached to ${other.server_id ?? "a host"}.`);
      continue;
    }
    const failure = await deleteVolume(context, id);
    if (failure) throw new Error(failure);
  }
}
