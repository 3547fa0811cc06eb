/**
 * Resolves what a container refers to, and proves that it can be used. Zun checks some of it only after it
 * has recorded the container, which then sticks in a state that a member cannot delete.
 */
import ipaddr from "ipaddr.js";
import { InputError, TakenError } from "../lifecycle/errors";
import type { Path } from "../lifecycle/paths";
import {
  type Nic,
  canonicalAddress,
  type Port,
  portWith,
  resolveNetwork,
  resolvePort,
  type Network,
  resolveSecurityGroup,
  resolveVolume,
  type Session,
  type Volume,
} from "../openstack";
import { type FloatingIpSource, requireFloatingIpFree, resolveFloatingIp } from "../openstack/floating-ip";
import type { Inputs } from "./fields";
import { resolveRegistry } from "./registry";

export interface Attachment {
  field: Path;
  networkId: string;
  networkName?: string;
  /** Set where Zun is to make the port. */
  network?: Network;
  port?: Port;
  fixedIp?: string;
}

export interface MountedVolume {
  field: Path;
  mountPath: string;
  volume: Volume;
  allowFormat?: boolean;
}

export interface References {
  attachments: Attachment[];
  securityGroupIds: string[];
  volumes: MountedVolume[];
  /** Of a registry that is given by name or id. */
  registryId?: string;
  floatingIp?: FloatingIpSource;
  /** For `Outputs.__ids`. */
  ids: Record<string, string>;
}

async function requireInSubnet(
  session: Session,
  networkId: string,
  address: string,
  field: Path,
): Promise<void> {
  const query = { network_id: networkId };
  const subnets = await session.service("network").list<{ cidr: string }>("/subnets", "subnets", { query });
  const wanted = ipaddr.parse(address);
  const ranges = subnets.map(({ cidr }) => ipaddr.parseCIDR(cidr));
  // A subnet that the same run makes is not there yet.
  const sameFamily = ranges.filter(([base]) => base.kind() === wanted.kind());
  if (sameFamily.length === 0 || sameFamily.some((range) => wanted.match(range))) return;
  throw new InputError(
    field,
    `is in none of the network's subnets. Choose an address in ${subnets.map(({ cidr }) => cidr).join(" or ")}.`,
  );
}

async function resolveAttachment(session: Session, entry: Nic, field: Path): Promise<Attachment> {
  if (entry.port !== undefined) {
    const port = await resolvePort(session, entry.port, [...field, "port"]);
    return { field, networkId: port.network_id, port };
  }
  const network = await resolveNetwork(session, entry.network ?? "", [...field, "network"]);
  const { id, name } = network;
  if (entry.fixedIp) await requireInSubnet(session, id, entry.fixedIp, [...field, "fixedIp"]);
  return {
    field,
    networkId: id,
    networkName: name,
    network,
    fixedIp: entry.fixedIp && canonicalAddress(entry.fixedIp),
  };
}

export async function resolveAttachments(session: Session, entries: Nic[] = []): Promise<Attachment[]> {
  const attachments = await Promise.all(
    entries.map((entry, index) => resolveAttachment(session, entry, ["networks", index])),
  );
  attachments.forEach(({ networkId, field }, index) => {
    const first = attachments.findIndex((other) => other.networkId === networkId);
    if (first < index)
      throw new InputError(
        field,
        `is on the same network as networks[${first}], and Zun attaches a network only once. Remove one.`,
      );
  });
  return attachments;
}

export function idsOf(kind: string, objects: { id: string; name?: string | null }[]): Record<string, string> {
  return Object.fromEntries(objects.map(({ id, name }) => [`${kind} ${name || id}`, id]));
}

export const portIdsOf = (attachments: Attachment[]) =>
  idsOf(
    "port",
    attachments.flatMap(({ port }) => port ?? []),
  );

export async function resolveReferences(session: Session, inputs: Partial<Inputs>): Promise<References> {
  const { securityGroups = [], mounts = [], registry } = inputs;
  const resolveMounts = mounts.flatMap(({ volumeId, mountPath, allowFormat }, index) => {
    const field = ["mounts", index, "volumeId"];
    if (volumeId === undefined) return [];
    return resolveVolume(session, volumeId, field).then((volume) => ({
      field,
      mountPath,
      volume,
      allowFormat,
    }));
  });
  const [attachments, groups, volumes, registryId, floatingIp] = await Promise.all([
    resolveAttachments(session, inputs.networks),
    Promise.all(
      securityGroups.map((group, index) => resolveSecurityGroup(session, group, ["securityGroups", index])),
    ),
    Promise.all(resolveMounts),
    typeof registry === "string" ? resolveRegistry(session, registry) : undefined,
    inputs.floatingIp && resolveFloatingIp(session, inputs.floatingIp),
  ]);
  const ids = {
    ...portIdsOf(attachments),
    ...idsOf("group", groups),
    ...idsOf(
      "volume",
      volumes.map(({ volume }) => volume),
    ),
  };
  const securityGroupIds = [...new Set(groups.map(({ id }) => id))];
  return { attachments, securityGroupIds, volumes, registryId, floatingIp, ids };
}

async function holderOf(
  session: Session,
  { networkId, port, fixedIp }: Attachment,
): Promise<string | undefined> {
  if (!fixedIp) return port?.device_id || undefined;
  const taken = await portWith(session, networkId, fixedIp);
  return taken && (taken.device_id || `the port ${taken.id}`);
}

/** @param self A container that may hold them, because it keeps them or is deleted first. */
export async function requireFree(
  session: Session,
  { attachments, volumes, floatingIp }: Pick<References, "attachments" | "volumes" | "floatingIp">,
  self?: string,
): Promise<void> {
  const portIds = attachments.flatMap(({ port }) => port?.id ?? []);
  if (floatingIp) await requireFloatingIpFree(session, floatingIp, portIds, self);
  for (const { field, volume } of volumes) {
    const holder = volume.attachments.find(({ server_id }) => server_id !== self);
    if (holder && !volume.multiattach)
      throw new TakenError(`The volume ${volume.id}`, holder.server_id ?? "a host");
    if (
      volume.attachments.length === 0 &&
      !["available", "creating", "downloading"].includes(volume.status)
    ) {
      throw new InputError(field, `the volume ${volume.id} is ${volume.status}. It must be available.`);
    }
  }
  for (const attachment of attachments) {
    const holder = await holderOf(session, attachment);
    if (holder === undefined || holder === self) continue;
    const { field, port, fixedIp } = attachment;
    if (holder.startsWith("the port"))
      throw new InputError(
        [...field, "fixedIp"],
        `${fixedIp} belongs to ${holder}. Give that as port, or choose another address.`,
      );
    throw new TakenError(port ? `The port ${port.id}` : `The address ${fixedIp}`, holder);
  }
}
