/** Neutron's floating IPs, and the description that marks those which we allocated. */
import { hasStatus, HttpError } from "../errors";
import type { Listed, Port } from "../lookups";
import { type CallOptions, path } from "../service";
import type { Session } from "../session";

/** With the device's id, the description of an address that we allocated. It is on users' objects: never change it. */
export const ALLOCATED_FOR = "pulumi_server=";

export interface FloatingIp {
  id: string;
  floating_ip_address: string;
  floating_network_id: string;
  port_id: string | null;
  description?: string;
  port_forwardings?: unknown[];
  revision_number?: number;
}

export interface Device {
  /** For messages. */
  noun: "server" | "container";
  id: string;
  /** The preferred one first. */
  ports: Pick<Port, "id" | "fixed_ips">[];
  /** The floating IP that it was last given. */
  floatingIpId?: string;
}

/** An address that forwards ports is in use, though it has no port of its own. */
export const isIdle = ({ port_id, port_forwardings }: FloatingIp) => !port_id && !port_forwardings?.length;

export function neutronErrorType(error: unknown): string | undefined {
  const body = error instanceof HttpError ? (error.body as { NeutronError?: { type?: string } }) : undefined;
  return body?.NeutronError?.type;
}

async function hasRouters(session: Session): Promise<boolean> {
  const extensions = await session.service("network").list<{ alias: string }>("/extensions", "extensions");
  return extensions.some(({ alias }) => alias === "router");
}

/** `undefined` where Neutron has no routers, and so no floating IPs. */
export async function list(session: Session, query: CallOptions["query"]): Promise<FloatingIp[] | undefined> {
  try {
    return await session.service("network").list<FloatingIp>("/floatingips", "floatingips", { query });
  } catch (error) {
    if (hasStatus(error, 404) && !(await hasRouters(session))) return undefined;
    throw error;
  }
}

export async function listPools(session: Session): Promise<Listed[]> {
  if (!(await hasRouters(session))) return [];
  const query = { "router:external": "true" };
  return session.service("network").list<Listed>("/networks", "networks", { query });
}

export async function allocatedFor(session: Session, deviceId: string): Promise<FloatingIp[]> {
  const description = ALLOCATED_FOR + deviceId;
  // An old Neutron ignores a filter that it does not know, and these addresses get released.
  return ((await list(session, { description })) ?? []).filter((one) => one.description === description);
}

export async function floatingIpsOn(session: Session, ports: { id: string }[]): Promise<FloatingIp[]> {
  if (ports.length === 0) return [];
  return (await list(session, { port_id: ports.map(({ id }) => id) })) ?? [];
}

export function put(session: Session, { id }: FloatingIp, floatingip: object, options?: CallOptions) {
  const neutron = session.service("network");
  return neutron.put<{ floatingip: FloatingIp }>(path`/floatingips/${id}`, { floatingip }, options);
}

export async function disassociate(session: Session, address: FloatingIp): Promise<void> {
  await put(session, address, { port_id: null });
}

/** Makes what was allocated for one device another's to release. The addresses stay on their ports. */
export async function reallocate(session: Session, fromId: string, toId: string): Promise<void> {
  for (const address of await allocatedFor(session, fromId))
    await put(session, address, { description: ALLOCATED_FOR + toId });
}
