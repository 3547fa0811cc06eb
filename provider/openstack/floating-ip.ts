/** The `floatingIp` input of a device, which is Neutron's word for what has ports: a server or a container. */
import { isIPv4 } from "node:net";
import { z } from "zod";
import type { Context } from "../lifecycle/definition";
import { InputError, TakenError, UncertainError } from "../lifecycle/errors";
import { retry } from "../lifecycle/retry";
import { hasStatus, HttpError } from "./errors";
import { type Listed, listNames, onlyMatch, type Port } from "./lookups";
import { type CallOptions, path } from "./service";
import type { Session } from "./session";

/** With the device's id, the description of an address that we allocated. It is on users' objects: never change it. */
const ALLOCATED_FOR = "pulumi_server=";

export const floatingIpSchema = z
  .strictObject({
    pool: z.string().min(1).optional(),
    address: z.ipv4("must be an IPv4 address.").optional(),
    reuseFree: z.boolean().optional(),
    optional: z.boolean().optional(),
  })
  .refine(({ pool, address, reuseFree }) => pool ?? address ?? reuseFree, "needs pool, address or reuseFree.")
  .refine(
    ({ pool, address, reuseFree }) => address === undefined || (pool === undefined && !reuseFree),
    "takes an address, or pool and reuseFree, and not both. Remove one of them.",
  )
  .refine(({ optional, reuseFree }) => !optional || reuseFree, {
    path: ["optional"],
    message: "only applies with reuseFree: true. Set that, or remove this.",
  });

export type FloatingIpInput = z.infer<typeof floatingIpSchema>;

export interface FloatingIp {
  id: string;
  floating_ip_address: string;
  floating_network_id: string;
  port_id: string | null;
  description?: string;
  port_forwardings?: unknown[];
  revision_number?: number;
}

/** Where a floating IP is to come from. With neither `given` nor `pool`, an idle one of any pool will do. */
export interface FloatingIpSource extends Pick<FloatingIpInput, "reuseFree" | "optional"> {
  given?: FloatingIp;
  pool?: Listed;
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

/** Addresses that this process is taking. They spare its other devices a lost race. */
const beingTaken = new Set<string>();

class NoRouterError extends Error {}

/** An address that forwards ports is in use, though it has no port of its own. */
const isIdle = ({ port_id, port_forwardings }: FloatingIp) => !port_id && !port_forwardings?.length;

function matches({ given, pool }: FloatingIpSource, address: FloatingIp): boolean {
  return given ? address.id === given.id : !pool || address.floating_network_id === pool.id;
}

function neutronErrorType(error: unknown): string | undefined {
  const body = error instanceof HttpError ? (error.body as { NeutronError?: { type?: string } }) : undefined;
  return body?.NeutronError?.type;
}

async function hasRouters(session: Session): Promise<boolean> {
  const extensions = await session.service("network").list<{ alias: string }>("/extensions", "extensions");
  return extensions.some(({ alias }) => alias === "router");
}

/** `undefined` where Neutron has no routers, and so no floating IPs. */
async function list(session: Session, query: CallOptions["query"]): Promise<FloatingIp[] | undefined> {
  try {
    return await session.service("network").list<FloatingIp>("/floatingips", "floatingips", { query });
  } catch (error) {
    if (hasStatus(error, 404) && !(await hasRouters(session))) return undefined;
    throw error;
  }
}

async function listPools(session: Session): Promise<Listed[]> {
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

/** Which of a device's floating IPs does what the input asks. The one that it was last given comes first. */
export function declaredFloatingIp(
  associated: FloatingIp[],
  { address, pool }: FloatingIpInput,
  isPool: (reference: string, networkId: string) => boolean,
  recordedId?: string,
): FloatingIp | undefined {
  const suitable = associated.filter((one) =>
    address ? one.floating_ip_address === address : !pool || isPool(pool, one.floating_network_id),
  );
  return suitable.find(({ id }) => id === recordedId) ?? suitable[0];
}

function noFloatingIps(): InputError {
  const fix = "Remove floatingIp, and use a network that you can reach.";
  return new InputError("floatingIp", `this cloud offers no floating IPs. ${fix}`);
}

function choosePool(pools: Listed[], reference: string | undefined): Listed {
  if (pools.length === 0) throw noFloatingIps();
  const field = "floatingIp.pool";
  const named = pools.filter(({ id, name }) => id === reference || name === reference);
  const sole = pools.length === 1 ? pools[0] : undefined;
  const pool = reference === undefined ? sole : onlyMatch(named, "pool", reference, field);
  if (pool) return pool;
  const problem =
    reference === undefined ? "is needed" : `no external network has the name or id "${reference}"`;
  throw new InputError(field, `${problem}. Use one of: ${listNames(pools)}.`);
}

async function resolveAddress(session: Session, address: string): Promise<FloatingIp> {
  const found = await list(session, { floating_ip_address: address });
  if (!found) throw noFloatingIps();
  const given = found.find((one) => one.floating_ip_address === address);
  if (given && !given.port_forwardings?.length) return given;
  throw new InputError(
    "floatingIp.address",
    given
      ? `${address} forwards ports, so no server or container can have it. Choose another.`
      : `this project has no floating IP ${address}. Allocate it first, or set floatingIp.pool instead.`,
  );
}

/** Looks up the input's address or pool, and changes nothing. */
export async function resolveFloatingIp(session: Session, input: FloatingIpInput): Promise<FloatingIpSource> {
  const { address, pool, reuseFree, optional } = input;
  if (address !== undefined) return { given: await resolveAddress(session, address) };
  if (pool === undefined && optional) return { reuseFree, optional };
  const pools = await listPools(session);
  if (pool === undefined && pools.length > 0) return { reuseFree };
  return { pool: choosePool(pools, pool), reuseFree, optional };
}

/** Stops if the given address is on a port that is neither among `portIds` nor the device's. */
export async function requireFloatingIpFree(
  session: Session,
  { given }: FloatingIpSource,
  portIds: string[],
  deviceId?: string,
): Promise<void> {
  if (!given?.port_id || portIds.includes(given.port_id)) return;
  const { port } = await session.service("network").get<{ port: Port }>(path`/ports/${given.port_id}`);
  const user = port.device_id || `the port ${port.id}`;
  if (user !== deviceId) throw new TakenError(`The floating IP ${given.floating_ip_address}`, user);
}

/** For a replacement that deletes first: stops if the address that the new device is given would go with the old. */
export async function requireAddressOutlives(
  session: Session,
  { noun, id }: Pick<Device, "noun" | "id">,
  address: string | undefined,
): Promise<void> {
  if (!(await allocatedFor(session, id)).some((one) => one.floating_ip_address === address)) return;
  throw new InputError(
    "floatingIp.address",
    `was allocated for the old ${noun}, and would be released with it. Apply this change by itself first.`,
  );
}

/** Tries each IPv4 address of the device, since only Neutron can tell which has a router to the pool. */
async function onRoutedPort<T>({ noun, ports }: Device, send: (target: object) => Promise<T>): Promise<T> {
  for (const port of ports) {
    for (const { ip_address } of port.fixed_ips.filter((one) => isIPv4(one.ip_address))) {
      try {
        return await send({ port_id: port.id, fixed_ip_address: ip_address });
      } catch (error) {
        if (neutronErrorType(error) !== "ExternalGatewayForFloatingIPNotFound") throw error;
      }
    }
  }
  throw new NoRouterError(
    `floatingIp: no router joins an IPv4 subnet of this ${noun} to the floating IP's pool. Add the subnet to a ` +
      "router whose gateway is that pool, or use another network.",
  );
}

function put(session: Session, { id }: FloatingIp, floatingip: object, options?: CallOptions) {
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

/** Returns nothing if somebody has changed or released the address since it was read. */
export async function associate(session: Session, address: FloatingIp, device: Device) {
  const revision = address.revision_number;
  const headers = revision === undefined ? undefined : { "If-Match": `revision_number=${revision}` };
  try {
    return (await onRoutedPort(device, (target) => put(session, address, target, { headers }))).floatingip;
  } catch (error) {
    if (hasStatus(error, 412) || neutronErrorType(error) === "FloatingIPNotFound") return undefined;
    throw error;
  }
}

async function allocate(session: Session, source: FloatingIpSource, device: Device): Promise<FloatingIp> {
  const neutron = session.service("network");
  const pool = source.pool ?? choosePool(await listPools(session), undefined);
  const marked = { floating_network_id: pool.id, description: ALLOCATED_FOR + device.id };
  try {
    // Allocated, marked and associated in one call, so that no failure leaves one without the others.
    const send = (target: object) =>
      neutron.post<{ floatingip: FloatingIp }>("/floatingips", { floatingip: { ...marked, ...target } });
    return (await onRoutedPort(device, send)).floatingip;
  } catch (cause) {
    const type = neutronErrorType(cause) ?? "";
    const fix = "Release one, or set floatingIp.reuseFree to take one that is idle.";
    if (["IpAddressGenerationFailure", "ExternalIpAddressExhausted"].includes(type)) {
      throw new InputError("floatingIp.pool", `"${pool.name}" has no addresses left. ${fix}`, { cause });
    }
    if (type !== "OverQuota") throw cause;
    throw new InputError("floatingIp", `this project's quota of floating IPs is used up. ${fix}`, { cause });
  }
}

/** The idle addresses that may be taken, the best first. */
export function candidates(all: FloatingIp[], source: FloatingIpSource, device: Device): FloatingIp[] {
  const idle = all.filter((one) => isIdle(one) && matches(source, one));
  if (source.given) return idle;
  const own = idle.filter((one) => one.description === ALLOCATED_FOR + device.id);
  const spare = source.reuseFree ? idle.filter((one) => !one.description?.startsWith(ALLOCATED_FOR)) : [];
  return [...own, ...spare.filter(({ id }) => id === device.floatingIpId), ...spare];
}

/** Each round starts from what Neutron lists, which settles a lost race, a lost reply and a crash alike. */
async function associateOrAllocate(session: Session, source: FloatingIpSource, device: Device) {
  const query = source.given ? { id: source.given.id } : { tenant_id: session.projectId };
  const mayTryOtherPools = !source.given && (!source.pool || source.optional);
  const unroutedPools = new Set<string>();
  for (;;) {
    const all = (await list(session, query)) ?? [];
    const present = all.find(
      (one) => matches(source, one) && device.ports.some(({ id }) => id === one.port_id),
    );
    if (present) return present;

    const idle = candidates(all, source, device).find(
      (one) => !beingTaken.has(one.id) && !unroutedPools.has(one.floating_network_id),
    );
    if (!idle && source.given) {
      throw new InputError(
        "floatingIp.address",
        "has just been taken or released by someone else. Choose another.",
      );
    }
    if (!idle) return source.optional ? undefined : allocate(session, source, device);
    beingTaken.add(idle.id);
    try {
      const taken = await associate(session, idle, device);
      if (taken) return taken;
    } catch (error) {
      if (!(error instanceof NoRouterError && mayTryOtherPools)) throw error;
      unroutedPools.add(idle.floating_network_id);
    } finally {
      beingTaken.delete(idle.id);
    }
  }
}

/** Releases what was allocated for the device and is idle. One that now serves another port stays. */
export async function releaseFloatingIps(
  context: Context<Session>,
  deviceId: string,
  keptId?: string,
): Promise<void> {
  const neutron = context.session.service("network");
  for (const address of await allocatedFor(context.session, deviceId)) {
    const { id, port_id, floating_ip_address } = address;
    if (id === keptId) continue;
    const use = port_id ? `was moved to the port ${port_id}` : "now forwards ports";
    if (isIdle(address)) await neutron.delete(path`/floatingips/${id}`);
    else context.warn(`The floating IP ${floating_ip_address} ${use}, and is not released.`);
  }
}

/** For a refresh that finds the device gone: it changes nothing, and is the last that Pulumi hears of the device. */
export async function warnOfFloatingIps(
  context: Context<Session>,
  { noun, id }: Pick<Device, "noun" | "id">,
): Promise<void> {
  for (const { floating_ip_address: address } of await allocatedFor(context.session, id)) {
    context.warn(
      `The ${noun} has gone, but the floating IP that was allocated for it has not. Release it with ` +
        `\`openstack floating ip delete ${address}\`, or keep it by setting floatingIp.address.`,
    );
  }
}

/** Gives the device a floating IP from `source`, or none, and returns its id. It is safe to repeat. */
export async function setFloatingIp(
  context: Context<Session>,
  device: Device,
  source: FloatingIpSource | undefined,
): Promise<string | undefined> {
  const { session, signal } = context;
  context.progress("setting the floating IP");
  // The old address has to make room, but it is released only once the new one is in place.
  const outgoing = (await floatingIpsOn(session, device.ports))
    .filter(({ id, description }) => id === device.floatingIpId || description === ALLOCATED_FOR + device.id)
    .filter((one) => !source || !matches(source, one));
  for (const address of outgoing) await disassociate(session, address);
  let current: FloatingIp | undefined;
  try {
    const retryIf = (error: unknown) => error instanceof UncertainError;
    current =
      source &&
      (await retry(() => associateOrAllocate(session, source, device), {
        signal,
        retryIf,
      }));
  } catch (error) {
    await Promise.allSettled(outgoing.map((address) => put(session, address, { port_id: address.port_id })));
    throw error;
  }
  // An address that the program names is the program's to keep.
  if (current && source?.given && current.description?.startsWith(ALLOCATED_FOR))
    await put(session, current, { description: "" });
  await releaseFloatingIps(context, device.id, current?.id);
  return current?.id;
}
