/** A server's ports: which one each entry of `networks` stands for, attaching them, and their security groups. */
import type { Context, Update } from "../lifecycle/definition";
import { done, pending } from "../lifecycle/wait";
import {
  canonicalAddress,
  isSameSet,
  isUuid,
  type Nic,
  path,
  resolveSecurityGroup,
  type Session,
} from "../openstack";
import { waitForAction } from "./actions";
import { type Port, portsOf, type ServerWithPorts } from "./api";
import type { Inputs, Outputs } from "./fields";
import { type NamesById, refersTo } from "./names";

function fits(names: NamesById, { network, port, fixedIp }: Nic, candidate: Port): boolean {
  if (port !== undefined) return refersTo(names, port, candidate.id);
  const hasAddress =
    !fixedIp ||
    candidate.fixed_ips.some(({ ip_address }) => canonicalAddress(ip_address) === canonicalAddress(fixedIp));
  return hasAddress && refersTo(names, network, candidate.network_id);
}

/** Each entry's port, if it has one. The most exact entries choose first, so that a loose one takes none of theirs. */
export function matchPorts(names: NamesById, nics: Nic[], ports: Port[]): (Port | undefined)[] {
  const looseness = ({ port, fixedIp }: Nic) => (port ? 0 : fixedIp ? 1 : 2);
  const matches: (Port | undefined)[] = nics.map(() => undefined);
  for (const [index, nic] of [...nics.entries()].sort(([, a], [, b]) => looseness(a) - looseness(b))) {
    matches[index] = ports.find((port) => !matches.includes(port) && fits(names, nic, port));
  }
  return matches;
}

/** The declared ports in the program's order, then any others. */
export function inDeclaredOrder(names: NamesById, nics: Nic[] = [], ports: Port[]): Port[] {
  return [...new Set([...matchPorts(names, nics, ports), ...ports])].filter((port) => port !== undefined);
}

/** The ports that `securityGroups` applies to. As in Nova, one that the program brings keeps its own. */
export function portsWithManagedGroups(names: NamesById, nics: Nic[] = [], ports: Port[]): Port[] {
  const made = matchPorts(names, nics, ports).filter((_, index) => nics[index]?.port === undefined);
  return (nics.length > 0 ? made : ports).filter(
    (port): port is Port => port !== undefined && port.port_security_enabled !== false,
  );
}

/** The ids of the ports that the program gives, whether or not the server still has them. */
export function givenPortIds(names: NamesById = {}, nics: Nic[] = []): string[] {
  return nics
    .flatMap(({ port }) => port ?? [])
    .flatMap((port) => (isUuid(port) ? port : Object.keys(names).filter((id) => refersTo(names, port, id))));
}

/** What to detach and attach. A port that no version of the program has declared is someone else's. */
export function planNics(names: NamesById, wanted: Nic[], earlier: Nic[][], ports: Port[]) {
  const kept = matchPorts(names, wanted, ports);
  const declared = earlier.flatMap((nics) => matchPorts(names, nics, ports));
  return {
    detach: ports.filter((port) => declared.includes(port) && !kept.includes(port)),
    attach: wanted.filter((_, index) => !kept[index]),
  };
}

export async function updatePorts(
  context: Context<Session>,
  { id: serverId, ports }: ServerWithPorts,
  names: NamesById,
  { existing, failedUpdates }: Update<Inputs, Outputs>,
  wanted: Nic[],
): Promise<void> {
  if (wanted.length === 0) return;
  const earlier = [existing.inputs, ...failedUpdates].map(({ networks = [] }) => networks);
  // With no list, Nova chose the network, and its port is the first.
  if (!existing.imported && !existing.inputs.networks && ports[0]) earlier.push([{ port: ports[0].id }]);
  const { detach, attach } = planNics(names, wanted, earlier, ports);

  const nova = context.session.service("compute");
  for (const { id } of detach) {
    await nova.delete(path`/servers/${serverId}/os-interface/${id}`);
    await waitForAction(context, serverId, "detach_interface", async () => {
      const isAttached = (await portsOf(context.session, serverId)).some((port) => port.id === id);
      return isAttached ? pending(`detaching the port ${id}`) : done();
    });
  }
  for (const { network, port, fixedIp } of attach) {
    const fixed_ips = fixedIp === undefined ? undefined : [{ ip_address: fixedIp }];
    const interfaceAttachment = { net_id: network, port_id: port, fixed_ips };
    context.progress(`attaching ${port ?? network}`);
    // Nova answers once the port is attached.
    await nova.post(path`/servers/${serverId}/os-interface`, { interfaceAttachment });
  }
}

/** @param before The server as it was before `updatePorts`. */
export async function updateSecurityGroups(
  session: Session,
  before: ServerWithPorts,
  names: NamesById,
  { existing, inputs, failedUpdates }: Update<Inputs, Outputs>,
  groupIds: string[],
): Promise<void> {
  if (existing.imported && !inputs.securityGroups?.length) return;
  // Nova gives a server the group "default" when it is given no other.
  const wanted =
    groupIds.length > 0 ? groupIds : [(await resolveSecurityGroup(session, "default", "securityGroups")).id];
  const declared = [existing.inputs, ...failedUpdates].flatMap(({ securityGroups = [] }) => securityGroups);
  if (!existing.imported && !existing.inputs.securityGroups?.length) declared.push("default");
  const isUndeclared = (id: string) => !declared.some((group) => refersTo(names, group, id));

  const ports = portsWithManagedGroups(names, inputs.networks, await portsOf(session, before.id));
  for (const { id, security_groups: present = [] } of ports) {
    const kept = before.ports.some((port) => port.id === id) ? present.filter(isUndeclared) : [];
    const security_groups = [...new Set([...kept, ...wanted])];
    if (isSameSet(present, security_groups)) continue;
    await session.service("network").put(path`/ports/${id}`, { port: { security_groups } });
  }
}
