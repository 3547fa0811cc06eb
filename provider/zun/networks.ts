/** Decides which networks to attach and detach, and reads back those that are attached. */
import { isIP } from "node:net";
import type { ZunAddress } from "../../sdk/zun/container";
import { type Nic, canonicalAddress } from "../openstack";
import type { Step } from "./actions";
import type { Attached, Container } from "./api";
import type { Attachment } from "./references";

export const attachedTo = (container: Container): Record<string, Attached[]> => container.addresses ?? {};

function satisfies(addresses: Attached[] | undefined, { port, fixedIp }: Attachment): boolean {
  if (!addresses) return false;
  if (port) return addresses.some((address) => address.port === port.id);
  if (addresses.some((address) => address.preserve_on_delete)) return false;
  return !fixedIp || addresses.some(({ addr }) => canonicalAddress(addr) === fixedIp);
}

export function missingFrom(container: Container, wanted: Attachment[]): Attachment[] {
  return wanted.filter((attachment) => !satisfies(attachedTo(container)[attachment.networkId], attachment));
}

function detach(network: string): Step {
  const isDone = (container: Container) => !(network in attachedTo(container));
  return { action: "network_detach", query: { network }, doing: `detaching the network ${network}`, isDone };
}

function attach({ networkId, networkName, port, fixedIp }: Attachment): Step {
  return {
    action: "network_attach",
    query: port ? { port: port.id } : { network: networkId, fixed_ip: fixedIp },
    doing: port ? `attaching the port ${port.id}` : `attaching the network ${networkName || networkId}`,
    isDone: (container) => networkId in attachedTo(container),
  };
}

/**
 * What came is attached before what went is detached, so that a failure leaves the container reachable.
 * @param own The networks that this resource attached. Other people's stay.
 */
export function networkSteps(container: Container, wanted: Attachment[], own: string[]): Step[] {
  const attached = attachedTo(container);
  const went = own.filter((id) => id in attached && !wanted.some(({ networkId }) => networkId === id));
  const changes = missingFrom(container, wanted).flatMap((attachment) =>
    attachment.networkId in attached
      ? [detach(attachment.networkId), attach(attachment)]
      : [attach(attachment)],
  );
  return [...changes, ...went.map(detach)];
}

export interface Match {
  networkId: string;
  /** The entry, with the address or port that the container really has. */
  observed: Nic;
}

/**
 * The declared entries that are attached.
 * @param names Network names by id.
 * @param ids Port ids by "port NAME".
 */
export function matchEntries(
  container: Container,
  declared: Nic[],
  names: Record<string, string>,
  ids: Record<string, string>,
): Match[] {
  return declared.flatMap((entry): Match[] => {
    const { network, port, fixedIp } = entry;
    const portId = ids[`port ${port}`] ?? port?.toLowerCase();
    const [networkId, addresses = []] =
      Object.entries(attachedTo(container)).find(([id, onNetwork]) =>
        network === undefined
          ? onNetwork.some((one) => one.port === portId)
          : id === network.toLowerCase() || names[id] === network,
      ) ?? [];
    if (networkId === undefined) return [];
    if (!fixedIp || addresses.some(({ addr }) => canonicalAddress(addr) === canonicalAddress(fixedIp)))
      return [{ networkId, observed: entry }];
    const actual = addresses.find(({ version }) => version === isIP(fixedIp))?.addr;
    return [{ networkId, observed: actual ? { network, fixedIp: actual } : { network } }];
  });
}

export function addressesOf(
  container: Container,
  names: Record<string, string>,
): Record<string, ZunAddress[]> {
  const byKey = new Map<string, ZunAddress[]>();
  for (const [id, onNetwork] of Object.entries(attachedTo(container)).sort()) {
    const addresses = onNetwork.map(({ addr, version, port, subnet_id }) => ({
      addr,
      version,
      port,
      subnetId: subnet_id,
    }));
    for (const key of new Set([id, names[id] || id]))
      byKey.set(key, [...(byKey.get(key) ?? []), ...addresses]);
  }
  return Object.fromEntries(byKey);
}
