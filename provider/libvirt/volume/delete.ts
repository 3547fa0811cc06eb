import type { Context, Existing } from "../../lifecycle/definition";
import type { Host } from "../host";
import { attachmentsOf, findPool, overlaysOn, removeOwnVolume, removeVolume, type Volume } from "../storage";
import type { Inputs, Outputs } from "./fields";
import { volumeAt } from "./read";

export async function refuseIfInUse(host: Host, { path }: Volume): Promise<void> {
  const [attachments, overlays] = await Promise.all([attachmentsOf(host, [path]), overlaysOn(host, [path])]);
  const users = [
    ...new Set(attachments.map(({ domain }) => `the VM ${domain.name}`)),
    ...overlays.map((overlay) => `the overlay ${overlay.path}`),
  ];
  if (users.length === 0) return;
  throw new Error(
    `${path} is used by ${users.join(" and ")}, so it cannot be deleted. Take it out of use first.`,
  );
}

export async function deleteVolume(
  { session: host }: Context<Host>,
  { id, imported }: Existing<Inputs, Outputs>,
): Promise<void> {
  const volume = await volumeAt(host, id);
  if (!volume) return;
  await refuseIfInUse(host, volume);
  const pool = !imported && (await findPool(host, volume.pool));
  await (pool ? removeOwnVolume(host, pool, volume.ref) : removeVolume(host, volume.ref));
}
