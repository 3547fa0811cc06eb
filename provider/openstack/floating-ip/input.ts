/** What a program may ask for as `floatingIp`, and what can be refused before anything changes. */
import { z } from "zod";
import { InputError, TakenError } from "../../lifecycle/errors";
import { type Listed, listNames, onlyMatch, type Port } from "../lookups";
import { path } from "../service";
import type { Session } from "../session";
import { allocatedFor, type Device, type FloatingIp, list, listPools } from "./api";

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

/** Where a floating IP is to come from. With neither `given` nor `pool`, an idle one of any pool will do. */
export interface FloatingIpSource extends Pick<FloatingIpInput, "reuseFree" | "optional"> {
  given?: FloatingIp;
  pool?: Listed;
}

export function matches({ given, pool }: FloatingIpSource, address: FloatingIp): boolean {
  return given ? address.id === given.id : !pool || address.floating_network_id === pool.id;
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

export function choosePool(pools: Listed[], reference: string | undefined): Listed {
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
