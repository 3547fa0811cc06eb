/** A container's floating IP. One that was allocated for it passes to its replacement. */
import type { Context, CreateContext } from "../lifecycle/definition";
import { namesOf, type Session } from "../openstack";
import {
  allocatedFor,
  declaredFloatingIp,
  type Device,
  disassociate,
  type FloatingIp,
  floatingIpsOn,
  type FloatingIpSource,
  reallocate,
  releaseFloatingIps,
  setFloatingIp,
} from "../openstack/floating-ip";
import { takeFloatingIpOff } from "../openstack/given-ports";
import type { Container } from "./api";
import type { Inputs, Outputs } from "./fields";
import { attachedTo } from "./networks";

type Recorded = Pick<Partial<Outputs>, "__floatingIpId" | "__replacedPortId" | "__networks" | "addresses">;

/** Stands in for a container's id from the deletion of the old one until the new one exists. */
export const nextContainerOf = (owner: string): string => `next-${owner}`;

function deviceOf(container: Container, { __networks: preferred = [], __floatingIpId }: Recorded): Device {
  const attached = attachedTo(container);
  const addresses = [...new Set([...preferred, ...Object.keys(attached)])].flatMap(
    (id) => attached[id] ?? [],
  );
  const ports = addresses.map(({ port, addr, subnet_id }) => ({
    id: port,
    fixed_ips: [{ ip_address: addr, subnet_id }],
  }));
  return { noun: "container", id: container.uuid, ports, floatingIpId: __floatingIpId };
}

/**
 * Makes the replaced container's address this one's to keep or release, even if this one then fails to start.
 * It goes on leading to the old container until the new one is ready.
 */
export async function inheritFloatingIp(
  context: CreateContext<Session, Outputs>,
  id: string,
): Promise<Recorded> {
  const { session, mark, replacedId } = context;
  for (const from of [replacedId, nextContainerOf(mark.owner)]) if (from) await reallocate(session, from, id);
  const [inherited] = await allocatedFor(session, id);
  return { __replacedPortId: inherited?.port_id ?? undefined };
}

async function takeFromReplaced(session: Session, id: string, { __replacedPortId: portId }: Recorded) {
  for (const address of portId ? await allocatedFor(session, id) : [])
    if (address.port_id === portId) await disassociate(session, address);
}

function takeOffFormerPorts(session: Session, id: string, { addresses = {}, __floatingIpId }: Recorded) {
  const portIds = Object.values(addresses).flatMap((onNetwork) => onNetwork.map(({ port }) => port));
  return takeFloatingIpOff(session, { id, floatingIpId: __floatingIpId }, portIds);
}

export async function applyFloatingIp(
  context: Context<Session>,
  container: Container,
  source: FloatingIpSource | undefined,
  recorded: Recorded,
): Promise<Recorded> {
  const device = deviceOf(container, recorded);
  if (!device.ports.some(({ id }) => id === recorded.__replacedPortId))
    await takeFromReplaced(context.session, device.id, recorded);
  await takeOffFormerPorts(context.session, device.id, recorded);
  return { __floatingIpId: await setFloatingIp(context, device, source), __replacedPortId: undefined };
}

/** For a container that has gone. */
export async function removeFloatingIp(context: Context<Session>, id: string, recorded: Recorded) {
  await takeFromReplaced(context.session, id, recorded);
  await takeOffFormerPorts(context.session, id, recorded);
  await releaseFloatingIps(context, id);
}

/** The one that does what the input asks, or any if there is no input. */
export async function readFloatingIp(
  session: Session,
  container: Container,
  input: Inputs["floatingIp"],
  recorded: Recorded,
): Promise<FloatingIp | undefined> {
  const associated = await floatingIpsOn(session, deviceOf(container, recorded).ports);
  const poolIds = input?.pool ? associated.map(({ floating_network_id }) => floating_network_id) : [];
  const pools = await namesOf(session, "networks", poolIds);
  const isPool = (reference: string, networkId: string) =>
    reference === networkId || pools.some(({ id, name }) => id === networkId && name === reference);
  return declaredFloatingIp(associated, input ?? {}, isPool, recorded.__floatingIpId);
}
