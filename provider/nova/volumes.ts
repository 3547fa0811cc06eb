/** A server's boot volume and its other volumes. */
import type { Context } from "../lifecycle/definition";
import { findVolume, path, type Session } from "../openstack";
import { waitForAction } from "./actions";
import { novaAt, type Server, VERSIONS } from "./api";
import type { Inputs } from "./fields";
import { type NamesById, refersTo } from "./names";
import type { Resolved } from "./references";
import { volumeProgress } from "./status";

const attached = (server: Server) => server["os-extended-volumes:volumes_attached"] ?? [];

export const attachedVolumeIds = (server: Server): string[] => attached(server).map(({ id }) => id);

export function volumesDeletedWith(server: Server): string[] {
  return attached(server).flatMap((volume) => (volume.delete_on_termination ? [volume.id] : []));
}

/** The `block_device_mapping_v2` of a new server. */
export function blockDevices({ bootVolume }: Inputs, { image, volumeIds }: Resolved): object[] {
  if (!bootVolume && volumeIds.length === 0) return [];
  const root = {
    boot_index: 0,
    source_type: "image",
    destination_type: bootVolume ? "volume" : "local",
    uuid: image?.id,
    volume_size: bootVolume?.sizeGiB,
    volume_type: bootVolume?.type,
    delete_on_termination: true,
  };
  const other = {
    boot_index: -1,
    source_type: "volume",
    destination_type: "volume",
    delete_on_termination: false,
  };
  return [root, ...volumeIds.map((uuid) => ({ ...other, uuid }))];
}

export async function updateVolumes(
  context: Context<Session>,
  server: Server,
  names: NamesById,
  earlier: Inputs[],
  wantedIds: string[],
): Promise<void> {
  const { session } = context;
  const nova = await novaAt(session, VERSIONS.multiattach);
  const attachments = path`/servers/${server.id}/os-volume_attachments`;
  const waitUntilDone = (verb: "attach" | "detach", id: string) =>
    waitForAction(context, server.id, `${verb}_volume`, async () =>
      volumeProgress(await findVolume(session, id), server.id, verb),
    );
  const presentIds = attachedVolumeIds(server);
  const declared = earlier.flatMap(({ volumes = [] }) => volumes);

  for (const id of presentIds) {
    if (wantedIds.includes(id) || !declared.some((volume) => refersTo(names, volume, id))) continue;
    await nova.delete(attachments + path`/${id}`);
    await waitUntilDone("detach", id);
  }
  for (const volumeId of wantedIds.filter((id) => !presentIds.includes(id))) {
    await nova.post(attachments, { volumeAttachment: { volumeId } });
    await waitUntilDone("attach", volumeId);
  }
}

/** With the server gone, nothing shows whether its volumes were still meant to go with it. */
export async function warnOfVolumes(context: Context<Session>, volumeIds: string[] = []): Promise<void> {
  for (const id of volumeIds) {
    const volume = await findVolume(context.session, id);
    if (!volume || volume.status === "deleting") continue;
    context.warn(
      `The server has gone, but its volume has not. If you do not need it, run \`openstack volume delete ${id}\`.`,
    );
  }
}
