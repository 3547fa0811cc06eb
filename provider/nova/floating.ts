/** A server's floating IP: taking one, moving to another, and releasing only what was allocated for it. */
import { isIPv4 } from "node:net";
import type { Context } from "../lifecycle/definition";
import { InputError, UncertainError } from "../lifecycle/errors";
import { hasStatus, HttpError, path, type Session } from "../openstack";
import type { Identified } from "./aliases";
import { type FloatingIp, floatingIpsOn, listFloatingIps, type Port } from "./api";
import { choosePool, type FloatingSource, listPools } from "./references";

/** The description of an address that we allocated. It is on users' objects: never change it. */
const ALLOCATED_FOR = "pulumi_server=";

const MOST_LOST_REPLIES = 3;

/** Addresses that this process is taking. They spare its other servers a lost race. */
const beingTaken = new Set<string>();

class NoRouterError extends Error {}

/** An address that forwards ports is in use, though it has no port of its own. */
const isIdle = ({ port_id, port_forwardings }: FloatingIp) => !port_id && !port_forwardings?.length;

export async function allocatedFor(session: Session, serverId: string): Promise<FloatingIp[]> {
  const description = ALLOCATED_FOR + serverId;
  // An old Neutron ignores a filter that it does not know, and these addresses get released.
  return ((await listFloatingIps(session, { description })) ?? []).filter(
    (one) => one.description === description,
  );
}

function refusalType(error: unknown): string | undefined {
  const body = error instanceof HttpError ? (error.body as { NeutronError?: { type?: string } }) : undefined;
  return body?.NeutronError?.type;
}

/** Tries each IPv4 address of the server, since only Neutron can tell which has a router to the pool. */
async function onRoutedPort<T>(ports: Port[], attempt: (target: object) => Promise<T>): Promise<T> {
  for (const port of ports) {
    for (const { ip_address } of port.fixed_ips.filter((one) => isIPv4(one.ip_address))) {
      try {
        return await attempt({ port_id: port.id, fixed_ip_address: ip_address });
      } catch (error) {
        if (refusalType(error) !== "ExternalGatewayForFloatingIPNotFound") throw error;
      }
    }
  }
  throw new NoRouterError(
    "floatingIp: no router joins an IPv4 subnet of this server to the floating IP's pool. Add the subnet to a " +
      "router whose gateway is that pool, or use another network.",
  );
}

/** Changes an address only if nobody has since it was read. Returns nothing if somebody has. */
async function change(
  session: Session,
  address: FloatingIp,
  floatingip: object,
): Promise<FloatingIp | undefined> {
  const { id, revision_number } = address;
  const headers =
    revision_number === undefined ? undefined : { "If-Match": `revision_number=${revision_number}` };
  try {
    const neutron = session.service("network");
    return (
      await neutron.put<{ floatingip: FloatingIp }>(path`/floatingips/${id}`, { floatingip }, { headers })
    ).floatingip;
  } catch (error) {
    if (hasStatus(error, 412) || refusalType(error) === "FloatingIPNotFound") return undefined;
    throw error;
  }
}

export function associate(session: Session, address: FloatingIp, ports: Port[]) {
  return onRoutedPort(ports, (target) => change(session, address, target));
}

async function allocate(
  session: Session,
  pool: Identified,
  serverId: string,
  ports: Port[],
): Promise<FloatingIp> {
  const neutron = session.service("network");
  const made = { floating_network_id: pool.id, description: ALLOCATED_FOR + serverId };
  try {
    // Allocated, marked and associated in one call, so that no failure leaves one without the others.
    const request = (target: object) =>
      neutron.post<{ floatingip: FloatingIp }>("/floatingips", { floatingip: { ...made, ...target } });
    return (await onRoutedPort(ports, request)).floatingip;
  } catch (cause) {
    const type = refusalType(cause) ?? "";
    const fix = "Release one, or set floatingIp.reuseFree to take one that is idle.";
    if (["IpAddressGenerationFailure", "ExternalIpAddressExhausted"].includes(type)) {
      throw new InputError("floatingIp.pool", `"${pool.name}" has no addresses left. ${fix}`, { cause });
    }
    if (type !== "OverQuota") throw cause;
    throw new InputError("floatingIp", `this project's quota of floating IPs is used up. ${fix}`, { cause });
  }
}

export interface Wish {
  serverId: string;
  /** The server's ports, the preferred one first. */
  ports: Port[];
  source?: FloatingSource;
  /** The address that the server was given before. */
  previousId?: string;
}

function suits({ given, pool }: FloatingSource, address: FloatingIp): boolean {
  return given ? address.id === given.id : !pool || address.floating_network_id === pool.id;
}

/** The idle addresses that may be taken, the best first. */
export function candidates(
  all: FloatingIp[],
  source: FloatingSource,
  { serverId, previousId }: Wish,
): FloatingIp[] {
  const idle = all.filter((one) => isIdle(one) && suits(source, one));
  if (source.given) return idle;
  const former = idle.filter((one) => one.description === ALLOCATED_FOR + serverId);
  const spare = source.reuseFree ? idle.filter((one) => !one.description?.startsWith(ALLOCATED_FOR)) : [];
  return [...former, ...spare.filter(({ id }) => id === previousId), ...spare];
}

/** Each round starts from what Neutron holds, which settles a lost race and a lost reply alike. */
async function obtain({ session }: Context<Session>, source: FloatingSource, wish: Wish) {
  const { serverId, ports } = wish;
  const unreachable = new Set<string>();
  for (let lostReplies = 0; ;) {
    const query = source.given ? { id: source.given.id } : { tenant_id: session.projectId };
    const all = (await listFloatingIps(session, query)) ?? [];
    const held = all.find((one) => suits(source, one) && ports.some(({ id }) => id === one.port_id));
    if (held) return held;

    const idle = candidates(all, source, wish).find(
      (one) => !beingTaken.has(one.id) && !unreachable.has(one.floating_network_id),
    );
    if (!idle && source.given) {
      throw new InputError(
        "floatingIp.address",
        "has just been taken or released by someone else. Choose another.",
      );
    }
    if (!idle && source.optional) return undefined;
    if (idle) beingTaken.add(idle.id);
    try {
      const taken = idle
        ? await associate(session, idle, ports)
        : await allocate(
            session,
            source.pool ?? choosePool(await listPools(session), undefined),
            serverId,
            ports,
          );
      if (taken) return taken;
    } catch (error) {
      const mayTryOtherPools = idle && !source.given && (!source.pool || source.optional);
      if (error instanceof NoRouterError && mayTryOtherPools) unreachable.add(idle.floating_network_id);
      else if (!(error instanceof UncertainError) || ++lostReplies > MOST_LOST_REPLIES) throw error;
    } finally {
      if (idle) beingTaken.delete(idle.id);
    }
  }
}

/** Releases what was allocated for the server and is idle. One that now serves another port stays. */
export async function releaseIdle(
  context: Context<Session>,
  serverId: string,
  keptId?: string,
): Promise<void> {
  const neutron = context.session.service("network");
  for (const address of await allocatedFor(context.session, serverId)) {
    const { id, port_id, floating_ip_address } = address;
    if (id === keptId) continue;
    const use = port_id ? `was moved to the port ${port_id}` : "now forwards ports";
    if (isIdle(address)) await neutron.delete(path`/floatingips/${id}`);
    else context.warn(`The floating IP ${floating_ip_address} ${use}, and is not released.`);
  }
}

/** Gives the server the floating IP that it should have, if any, and returns its id. */
export async function reconcileFloatingIp(
  context: Context<Session>,
  wish: Wish,
): Promise<string | undefined> {
  const { session } = context;
  const { serverId, ports, source, previousId } = wish;
  const neutron = session.service("network");
  const isOwn = (address: FloatingIp) => address.description === ALLOCATED_FOR + serverId;
  const put = ({ id }: FloatingIp, floatingip: object) =>
    neutron.put(path`/floatingips/${id}`, { floatingip });

  context.progress("seeing to the floating IP");
  // The old address has to make room, but it is released only once the new one is in place.
  const ours = (await floatingIpsOn(session, ports)).filter((one) => one.id === previousId || isOwn(one));
  const outgoing = ours.filter((one) => !source || !suits(source, one));
  for (const address of outgoing) await put(address, { port_id: null });
  let current: FloatingIp | undefined;
  try {
    current = source && (await obtain(context, source, wish));
  } catch (error) {
    await Promise.allSettled(outgoing.map((address) => put(address, { port_id: address.port_id })));
    throw error;
  }
  // An address that the program names is the program's to keep.
  if (current && source?.given && current.description?.startsWith(ALLOCATED_FOR))
    await put(current, { description: "" });
  await releaseIdle(context, serverId, current?.id);
  return current?.id;
}
