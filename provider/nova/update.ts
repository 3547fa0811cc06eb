/** Changes a server in place. Every step compares with what is there, so a failed update can be run again. */
import type { Context, Definition, FieldName, Update } from "../lifecycle/definition";
import { path, resolveSecurityGroup, type Session } from "../openstack";
import { type Aliases, means, withNames } from "./aliases";
import { act, attachedVolumes, portsOf, type Server } from "./api";
import { attachPort, detachPort, moveVolume, setGroups } from "./attachments";
import { setFloatingIp } from "../openstack/floating-ip";
import { governedPorts, inDeclaredOrder, planNics } from "./nics";
import type { Survey } from "./observe";
import { resize, settle, waitForServer } from "./power";
import { requireFree, resolve, type Resolved } from "./references";
import type { Inputs, Outputs } from "./schema";
import { buildProgress } from "./status";
import { surveyWithNames, waitForAddress } from "./survey";

interface Work extends Update<Inputs, Outputs> {
  context: Context<Session>;
  server: Server;
  resolved: Resolved;
  aliases: Aliases;
  /** Every version of the program that may have left something on the server. */
  earlier: Inputs[];
}

async function updateMetadata({ context, server, inputs, earlier }: Work): Promise<void> {
  const nova = context.session.service("compute");
  const metadata = inputs.metadata ?? {};
  for (const key of new Set(earlier.flatMap((one) => Object.keys(one.metadata ?? {})))) {
    const isStale = Object.hasOwn(server.metadata, key) && !Object.hasOwn(metadata, key);
    if (isStale) await nova.delete(path`/servers/${server.id}/metadata/${key}`);
  }
  if (Object.keys(metadata).length === 0) return;
  await nova.post(path`/servers/${server.id}/metadata`, { metadata }, { repeatable: true });
}

async function updateNetworks(work: Work, { ports }: Survey): Promise<void> {
  const { context, server, existing, resolved, aliases } = work;
  if (resolved.nics.length === 0) return;
  const earlier = work.earlier.map(({ networks = [] }) => networks);
  // With no list, Nova chose the network, and its port is the first.
  if (!existing.imported && !existing.inputs.networks && ports[0]) earlier.push([{ port: ports[0].id }]);
  const { detach, attach } = planNics(aliases, resolved.nics, earlier, ports);
  for (const port of detach) await detachPort(context, server.id, port);
  for (const nic of attach) await attachPort(context, server.id, nic);
}

async function updateGroups(work: Work, before: Survey): Promise<void> {
  const { context, server, existing, inputs, resolved, aliases } = work;
  const { session } = context;
  if (existing.imported && !inputs.securityGroups?.length) return;
  // Nova gives a server the group "default" when it is given no other.
  const wanted =
    resolved.groupIds.length > 0
      ? resolved.groupIds
      : [(await resolveSecurityGroup(session, "default", "securityGroups")).id];
  const declared = work.earlier.flatMap(({ securityGroups = [] }) => securityGroups);
  if (!existing.imported && !existing.inputs.securityGroups?.length) declared.push("default");
  const isForeign = (id: string) => !declared.some((group) => means(aliases, group, id));
  for (const port of governedPorts(aliases, inputs.networks, await portsOf(session, server.id))) {
    const isNew = !before.ports.some(({ id }) => id === port.id);
    await setGroups(session, port, [
      ...(isNew ? [] : (port.security_groups ?? []).filter(isForeign)),
      ...wanted,
    ]);
  }
}

async function updateVolumes({ context, server, resolved, aliases, earlier }: Work): Promise<void> {
  const attached = attachedVolumes(server).map(({ id }) => id);
  const declared = earlier.flatMap(({ volumes = [] }) => volumes);
  for (const id of attached) {
    const isStale = !resolved.volumeIds.includes(id) && declared.some((volume) => means(aliases, volume, id));
    if (isStale) await moveVolume(context, server.id, id, "detach");
  }
  for (const id of resolved.volumeIds)
    if (!attached.includes(id)) await moveVolume(context, server.id, id, "attach");
}

export const update: Definition<Inputs, Outputs, Session>["update"] = async (context, change) => {
  const { session } = context;
  const { existing, inputs, changed, failedUpdates, repair } = change;
  const { id } = existing;
  // A new port needs its groups, and a floating IP may have been on a port that goes.
  const followsPorts = (field: string) =>
    changed.has("networks") && ["securityGroups", "floatingIp"].includes(field);
  const due = (field: FieldName<Inputs>) => changed.has(field) || followsPorts(field);
  const dueInputs = Object.entries(inputs).filter(
    ([field]) => field !== "image" && due(field as FieldName<Inputs>),
  );
  const resolved = await resolve(session, Object.fromEntries(dueInputs));
  await requireFree(session, resolved, id);

  const server = await settle(context, id);
  const before = await surveyWithNames(session, server, existing.outputs.__aliases);
  const aliases = withNames(before.aliases, resolved.named);
  const memory = { ...existing.outputs, __aliases: aliases };
  const remember = (more: Partial<Outputs>) => context.record(Object.assign(memory, more));
  const work: Work = {
    ...change,
    context,
    server,
    resolved,
    aliases,
    earlier: [existing.inputs, ...failedUpdates],
  };
  remember({});

  if (due("name"))
    await session.service("compute").put(path`/servers/${id}`, { server: { name: inputs.name } });
  if (due("metadata")) await updateMetadata(work);
  if (due("networks")) await updateNetworks(work, before);
  if (due("securityGroups")) await updateGroups(work, before);
  if (due("floatingIp")) {
    const ports = inDeclaredOrder(aliases, inputs.networks, await portsOf(session, id));
    const device = { noun: "server", id, ports, floatingIpId: memory.__floatingIpId } as const;
    remember({ __floatingIpId: await setFloatingIp(context, device, resolved.floating) });
  }
  if (due("volumes")) await updateVolumes(work);
  if (due("adminPassword") && inputs.adminPassword !== undefined) {
    await act(session, id, { changePassword: { adminPass: inputs.adminPassword } });
    remember({ adminPassword: inputs.adminPassword });
  }
  if (resolved.flavor && resolved.flavor.id !== server.flavor.id) await resize(context, id, resolved.flavor);

  // A create that failed may have stopped before this wait was over.
  if (repair && failedUpdates.length === 0 && inputs.waitForMetadata) {
    await waitForServer(context, id, (now) => buildProgress(now, inputs.waitForMetadata));
  }
  return waitForAddress(context, id, inputs, memory);
};
