import type { Context, Existing, Marked, Observation, Search } from "../lifecycle/definition";
import { markTags, NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { waitFor } from "../lifecycle/wait";
import {
  findVolume,
  fromResponse,
  isUuid,
  type Listed,
  namesOf,
  onlyMatch,
  type Session,
} from "../openstack";
import { declaredFloatingIp, warnOfFloatingIps } from "../openstack/floating-ip";
import { type Addresses, addressProgress, chooseAddress, classify } from "./addresses";
import {
  findFlavor,
  findImage,
  findServer,
  getServer,
  novaAt,
  offers,
  type Server,
  type ServerWithPorts,
  VERSIONS,
  withPorts,
} from "./api";
import { fields, type Inputs, type Outputs } from "./fields";
import { type NamesById, refersTo, withNames } from "./names";
import { inDeclaredOrder, matchPorts, portsWithManagedGroups } from "./ports";
import { healthProblem } from "./status";
import { attachedVolumeIds, volumesDeletedWith, warnOfVolumes } from "./volumes";

/** Adds a name for all that the server uses. */
export async function lookUpNames(session: Session, server: ServerWithPorts, known: NamesById = {}) {
  const { ports, floatingIps } = server;
  const unnamed = (ids: string[]) => [...new Set(ids)].filter((id) => !(id in known));
  const networkIds = [
    ...ports.map((one) => one.network_id),
    ...floatingIps.map((one) => one.floating_network_id),
  ];
  const objects = await Promise.all([
    // Always asked, so that a program can follow an image's new name without losing its server.
    server.image ? findImage(session, server.image.id) : undefined,
    namesOf(session, "networks", unnamed(networkIds)),
    namesOf(session, "security-groups", unnamed(ports.flatMap((port) => port.security_groups ?? []))),
    ...unnamed([server.flavor.id]).map((id) => findFlavor(session, id)),
    ...unnamed(attachedVolumeIds(server)).map((id) => findVolume(session, id)),
  ]);
  return withNames(known, [...ports, ...objects.flat()]);
}

/** @param recorded Supplies the outputs that cannot be read back. */
function outputsOf(server: ServerWithPorts, inputs: Inputs, recorded: Partial<Outputs>): Outputs {
  const { __aliases: names = {}, __floatingIpId: floatingIpId } = recorded;
  const isPool = (pool: string, id: string) => refersTo(names, pool, id);
  const floatingIp =
    inputs.floatingIp && declaredFloatingIp(server.floatingIps, inputs.floatingIp, isPool, floatingIpId);
  // Neutron is asked rather than Nova, whose copy of the addresses lags behind.
  const addresses: Addresses = {
    fixed: inDeclaredOrder(names, inputs.networks, server.ports).flatMap((port) =>
      port.fixed_ips.map(({ ip_address }) => ip_address),
    ),
    floating: [...new Set([floatingIp, ...server.floatingIps])].flatMap(
      (one) => one?.floating_ip_address ?? [],
    ),
    access: [server.accessIPv4, server.accessIPv6].flatMap((address) => address || []),
  };
  const ipAddress = chooseAddress(addresses, inputs);
  return {
    name: server.name,
    status: server.status,
    imageId: server.image ? server.image.id : recorded.imageId,
    flavorId: server.flavor.id,
    ipAddress,
    ...classify(addresses),
    floatingIpAddress: floatingIp?.floating_ip_address,
    adminPassword: recorded.adminPassword,
    connection: ipAddress ? { host: ipAddress, port: 22, machineId: server.id } : undefined,
    __aliases: names,
    __floatingIpId: floatingIp?.id ?? floatingIpId,
    __storage: { rootDisk: Boolean(server.image), volumeIds: volumesDeletedWith(server) },
  };
}

/** The inputs as the cloud has them. A reference that still holds keeps the program's spelling. */
function inputsOf(
  server: ServerWithPorts,
  { inputs, outputs }: Existing<Inputs, Outputs>,
  now: Outputs,
): Inputs {
  const { image, flavor, ports } = server;
  const names = now.__aliases;
  const asDeclared = (reference: string | undefined, id: string) =>
    refersTo(names, reference, id) ? reference : id;
  const isAmong = (reference: string, ids: string[] = []) => ids.some((id) => refersTo(names, reference, id));
  const declaredPorts = matchPorts(names, inputs.networks ?? [], ports);
  // An imported server's image may be long gone, and its name with it.
  const isNameless = (id: string) => names[id] === undefined && (outputs.imageId ?? id) === id;
  const mayLackFloatingIp = inputs.floatingIp?.optional && outputs.__floatingIpId === undefined;
  return {
    ...fromResponse(fields, { ...server, availability_zone: server["OS-EXT-AZ:availability_zone"] }, inputs),
    image: !image || isNameless(image.id) ? inputs.image : asDeclared(inputs.image, image.id),
    flavor: asDeclared(inputs.flavor, flavor.id),
    networks: inputs.networks?.filter((_, index) => declaredPorts[index]),
    securityGroups: inputs.securityGroups?.filter((group) =>
      portsWithManagedGroups(names, inputs.networks, ports).every((port) =>
        isAmong(group, port.security_groups),
      ),
    ),
    volumes: inputs.volumes?.filter((volume) => isAmong(volume, attachedVolumeIds(server))),
    floatingIp: now.floatingIpAddress || mayLackFloatingIp ? inputs.floatingIp : undefined,
    // A boot volume that an operator has grown is not drift, which would replace the server.
    bootVolume: image ? undefined : inputs.bootVolume,
  };
}

export async function read(
  context: Context<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const { session } = context;
  const { id, inputs, outputs: recorded } = existing;
  const found = await findServer(session, id);
  if (!found) {
    if (inputs.floatingIp) await warnOfFloatingIps(context, { noun: "server", id });
    await warnOfVolumes(context, recorded.__storage?.volumeIds);
    return undefined;
  }
  const server = await withPorts(session, found);
  const __aliases = await lookUpNames(session, server, recorded.__aliases);
  const outputs = outputsOf(server, inputs, { ...recorded, __aliases });
  return { outputs, observed: inputsOf(server, existing, outputs), unhealthy: healthProblem(server) };
}

/**
 * Returns the outputs once they hold an address to connect to.
 *
 * @param justRead Spares the first poll its slowest call.
 */
export async function waitForAddress(
  context: Context<Session>,
  id: string,
  inputs: Inputs,
  recorded: Partial<Outputs>,
  justRead?: Server,
): Promise<Outputs> {
  const { session } = context;
  const poll = async () => {
    const server = await withPorts(session, justRead ?? (await getServer(session, id)));
    justRead = undefined;
    return { server, outputs: outputsOf(server, inputs, recorded) };
  };
  return (await waitFor(poll, ({ server, outputs }) => addressProgress(server, outputs, inputs), context))
    .outputs;
}

export async function findMarked({ session }: Context<Session>, { mark }: Search): Promise<Marked[]> {
  const hasTags = await offers(session, VERSIONS.tags);
  const query = hasTags ? { "tags-any": Object.values(markTags(mark)).join(",") } : undefined;
  const nova = await novaAt(session, VERSIONS.tags);
  return (await nova.list<Server>("/servers/detail", "servers", { query }))
    .filter(({ metadata }) => metadata[NONCE_LABEL] === mark.nonce || metadata[OWNER_LABEL] === mark.owner)
    .map(({ id, metadata }) => ({ id, nonce: metadata[NONCE_LABEL] }));
}

export async function findId({ session }: Context<Session>, reference: string): Promise<string | undefined> {
  if (isUuid(reference) && (await findServer(session, reference))) return reference;
  // The filter is a regular expression, whose escapes differ between databases.
  const query = { name: reference.replace(/[^\w -]/gu, ".*") };
  const similar = await session.service("compute").list<Listed>("/servers", "servers", { query });
  const named = similar.filter(({ name }) => name === reference);
  return onlyMatch(named, "server", reference, "import")?.id;
}
