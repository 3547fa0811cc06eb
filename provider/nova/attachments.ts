/** Changes to a running server's ports, security groups and volumes. Each starts from what is there. */
import type { Context } from "../lifecycle/definition";
import { done, failed, pending, type Progress, waitFor } from "../lifecycle/wait";
import { findVolume, isSameSet, type Nic, path, type Session, type Volume } from "../openstack";
import { lastAction, novaAt, type Port, portsOf, VERSIONS } from "./api";

/** Waits on `look`, unless Nova gives up the action that it has just accepted, as when the guest does not let go. */
async function follow(
  context: Context<Session>,
  serverId: string,
  action: string,
  look: () => Promise<Progress>,
) {
  const unlessGivenUp = async () => {
    const progress = await look();
    if (progress.state !== "pending") return progress;
    const last = await lastAction(context.session, serverId, action);
    if (last?.message !== "Error") return progress;
    return failed(
      `Nova gave up ${progress.status}. See \`openstack server event show ${serverId} ${last.request_id}\`.`,
    );
  };
  await waitFor(unlessGivenUp, (progress) => progress, context);
}

export async function detachPort(context: Context<Session>, serverId: string, port: Port): Promise<void> {
  const { session } = context;
  await session.service("compute").delete(path`/servers/${serverId}/os-interface/${port.id}`);
  await follow(context, serverId, "detach_interface", async () => {
    const isAttached = (await portsOf(session, serverId)).some(({ id }) => id === port.id);
    return isAttached ? pending(`detaching the port ${port.id}`) : done();
  });
}

/** Nova answers once the port is attached. */
export async function attachPort(context: Context<Session>, serverId: string, nic: Nic): Promise<void> {
  const fixed_ips = nic.fixedIp === undefined ? undefined : [{ ip_address: nic.fixedIp }];
  const interfaceAttachment = { net_id: nic.network, port_id: nic.port, fixed_ips };
  context.progress(`attaching ${nic.port ?? nic.network}`);
  await context.session
    .service("compute")
    .post(path`/servers/${serverId}/os-interface`, { interfaceAttachment });
}

export async function setGroups(session: Session, port: Port, groupIds: string[]): Promise<void> {
  if (isSameSet(port.security_groups ?? [], groupIds)) return;
  await session
    .service("network")
    .put(path`/ports/${port.id}`, { port: { security_groups: [...new Set(groupIds)] } });
}

/** Nova reserves the volume before it answers, so a volume at rest on the wrong side means that it gave up. */
function volumeProgress(volume: Volume | undefined, serverId: string, verb: "attach" | "detach"): Progress {
  if (!volume)
    return verb === "detach" ? done() : failed("The volume was deleted while it was being attached.");
  if (["reserved", "attaching", "detaching"].includes(volume.status))
    return pending(`${verb}ing the volume ${volume.id}`);
  const attached = volume.attachments.some(({ server_id }) => server_id === serverId);
  if (attached === (verb === "attach")) return done();
  // A volume that other servers share stays in-use throughout.
  if (volume.multiattach && volume.status === "in-use") return pending(`${verb}ing the volume ${volume.id}`);
  return failed(
    `Nova could not ${verb} the volume ${volume.id}, which is ${volume.status}. ` +
      `See \`openstack server event list ${serverId}\`.`,
  );
}

export async function moveVolume(
  context: Context<Session>,
  serverId: string,
  volumeId: string,
  verb: "attach" | "detach",
): Promise<void> {
  const { session } = context;
  const nova = await novaAt(session, VERSIONS.multiattach);
  if (verb === "detach") await nova.delete(path`/servers/${serverId}/os-volume_attachments/${volumeId}`);
  else await nova.post(path`/servers/${serverId}/os-volume_attachments`, { volumeAttachment: { volumeId } });
  const look = async () => volumeProgress(await findVolume(session, volumeId), serverId, verb);
  await follow(context, serverId, `${verb}_volume`, look);
}
