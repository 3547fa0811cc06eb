/** A server as the cloud holds it, in the terms of the program. Nothing here talks to a service. */
import type { Observation } from "../lifecycle/definition";
import { declaredFloatingIp, type FloatingIp } from "../openstack/floating-ip";
import { type Addresses, chooseAddress, classify } from "./addresses";
import { type Aliases, means } from "./aliases";
import { attachedVolumes, type Port, type Server, volumesDeletedWith } from "./api";
import { governedPorts, inDeclaredOrder, matchPorts } from "./nics";
import type { Inputs, Outputs } from "./schema";
import { troubleWith } from "./status";

export interface Survey {
  server: Server;
  ports: Port[];
  floatingIps: FloatingIp[];
  aliases: Aliases;
}

/** The outputs that cannot be read back. */
export type Memory = Pick<Partial<Outputs>, "adminPassword" | "imageId" | "__floatingIpId">;

export function outputsOf(survey: Survey, inputs: Inputs, memory: Memory): Outputs {
  const { server, ports, floatingIps, aliases } = survey;
  const declared =
    inputs.floatingIp &&
    declaredFloatingIp(
      floatingIps,
      inputs.floatingIp,
      (pool, id) => means(aliases, pool, id),
      memory.__floatingIpId,
    );
  // Neutron is asked rather than Nova, whose copy of the addresses lags behind.
  const addresses: Addresses = {
    fixed: inDeclaredOrder(aliases, inputs.networks, ports).flatMap((port) =>
      port.fixed_ips.map(({ ip_address }) => ip_address),
    ),
    floating: [...new Set([declared, ...floatingIps])].flatMap((one) => one?.floating_ip_address ?? []),
    access: [server.accessIPv4, server.accessIPv6].flatMap((address) => address || []),
  };
  const ipAddress = chooseAddress(addresses, inputs);
  return {
    name: server.name,
    status: server.status,
    imageId: server.image ? server.image.id : memory.imageId,
    flavorId: server.flavor.id,
    ipAddress,
    ...classify(addresses),
    floatingIpAddress: declared?.floating_ip_address,
    adminPassword: memory.adminPassword,
    connection: ipAddress ? { host: ipAddress, port: 22, machineId: server.id } : undefined,
    __aliases: aliases,
    __floatingIpId: declared?.id ?? memory.__floatingIpId,
    __storage: { rootDisk: Boolean(server.image), volumeIds: volumesDeletedWith(server) },
  };
}

function observeImage({ server, aliases }: Survey, declared: string | undefined, memory: Memory) {
  if (!server.image) return declared;
  const { id } = server.image;
  // An imported server's image may be long gone, and its name with it.
  const isNameless = aliases[id] === undefined && (memory.imageId ?? id) === id;
  return isNameless || means(aliases, declared, id) ? declared : id;
}

export function observe(survey: Survey, inputs: Inputs, memory: Memory): Observation<Inputs, Outputs> {
  const { server, ports, aliases } = survey;
  const outputs = outputsOf(survey, inputs, memory);
  const matches = matchPorts(aliases, inputs.networks ?? [], ports);
  const governed = governedPorts(aliases, inputs.networks, ports);
  const zone = server["OS-EXT-AZ:availability_zone"];
  const isAmong = (reference: string, ids: string[] = []) => ids.some((id) => means(aliases, reference, id));
  const mayGoWithout = inputs.floatingIp?.optional && memory.__floatingIpId === undefined;
  const volumeIds = attachedVolumes(server).map(({ id }) => id);

  const observed: Inputs = {
    name: server.name,
    image: observeImage(survey, inputs.image, memory),
    flavor: means(aliases, inputs.flavor, server.flavor.id) ? inputs.flavor : server.flavor.id,
    keyName: server.key_name ?? undefined,
    metadata: Object.fromEntries(
      Object.entries(server.metadata).filter(([key]) => Object.hasOwn(inputs.metadata ?? {}, key)),
    ),
    networks: inputs.networks?.filter((_, index) => matches[index]),
    securityGroups: inputs.securityGroups?.filter((group) =>
      governed.every((port) => isAmong(group, port.security_groups)),
    ),
    volumes: inputs.volumes?.filter((volume) => isAmong(volume, volumeIds)),
    floatingIp: outputs.floatingIpAddress || mayGoWithout ? inputs.floatingIp : undefined,
    // What follows would replace the server, so the operator's doings (a grown boot volume, a forced config
    // drive) are not counted as drift.
    bootVolume: server.image ? undefined : inputs.bootVolume,
    configDrive: inputs.configDrive && Boolean(server.config_drive),
    ...(zone && !inputs.availabilityZone?.includes(":") && { availabilityZone: zone }),
  };
  return { outputs, observed, unhealthy: troubleWith(server) };
}
