/** Gives a device the floating IP that it is to have. */
import { isIPv4 } from "node:net";
import type { Context } from "../../lifecycle/definition";
import { InputError, UncertainError } from "../../lifecycle/errors";
import { retry } from "../../lifecycle/retry";
import { hasStatus } from "../errors";
import type { Session } from "../session";
import {
  ALLOCATED_FOR,
  type Device,
  disassociate,
  type FloatingIp,
  floatingIpsOn,
  isIdle,
  list,
  listPools,
  neutronErrorType,
  put,
} from "./api";
import { choosePool, type FloatingIpSource, matches } from "./input";
import { releaseFloatingIps } from "./release";

/** Addresses that this process is taking. They spare its other devices a lost race. */
const beingTaken = new Set<string>();

class NoRouterError extends Error {}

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
