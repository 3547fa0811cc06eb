/** A DHCP lease and an ARP entry outlive a restart. This tells the addresses of this boot from those of the last. */
import { LibvirtError, domainRef, ignoring, networkRef, procedures, repeatable, xdr } from "../../rpc";
import { attributeAt, descendants, element, findAll, renderXml, type XmlElement } from "../../xml";
import { calls as domainCalls, LIVE, type Vm } from "../api";
import { macOf } from "../xml/devices";

const { array, int, optional, string, struct, uhyper, uint } = xdr;
const text = optional(string);

const lease = struct({
  bridge: string,
  expiry: uhyper,
  type: int,
  mac: text,
  iaid: text,
  address: string,
  prefix: uint,
  hostname: text,
  clientId: text,
});
const received = struct({ bytes: uhyper, packets: uhyper, errors: uhyper, drops: uhyper });

const calls = procedures("domain", {
  lookupNetwork: repeatable(46, { name: string }, { network: networkRef }),
  traffic: repeatable(65, { domain: domainRef, device: string }, { received, sentBytes: uhyper }),
  state: repeatable(212, { domain: domainRef, flags: uint }, { state: int, reason: int }),
  setMetadata: repeatable(264, {
    domain: domainRef,
    type: int,
    xml: text,
    key: text,
    uri: text,
    flags: uint,
  }),
  leases: repeatable(
    341,
    { network: networkRef, mac: text, wanted: int, flags: uint },
    { leases: array(lease) },
  ),
});

const NAMESPACE = "urn:pulumi-private-cloud:leases";
const ELEMENT = 2;
const RUNNING = 1;
const [MIGRATED, RESTORED, FROM_SNAPSHOT] = [2, 3, 4];

export interface Lease {
  address: string;
  /** In seconds, by the host's clock. Each renewal moves it. */
  expiry: number;
}

/** Leaves out leases that never expire, since their renewal changes nothing that can be seen. */
async function leasesOf({ host }: Vm, domain: XmlElement): Promise<Lease[]> {
  async function onCard(nic: XmlElement): Promise<Lease[]> {
    const name = attributeAt(nic, "source", "network");
    if (name === undefined) return [];
    const { network } = await host.call(calls.lookupNetwork, { name });
    return (await host.call(calls.leases, { network, mac: macOf(nic), wanted: 1, flags: 0 })).leases;
  }
  const found = findAll(domain, "devices/interface").map((nic) => onCard(nic).catch(ignoring("noNetwork")));
  return (await Promise.all(found)).flatMap((leases = []) => leases.filter(({ expiry }) => expiry > 0));
}

/** The leases that a stopped VM's guest will have to renew. One that resumes from a managed save renews none. */
export async function leasesBeforeBoot(vm: Vm): Promise<Lease[]> {
  const leases = await leasesOf(vm, await vm.defined());
  return leases.length === 0 || (await vm.call(domainCalls.hasManagedSave, { flags: 0 })).saved ? [] : leases;
}

/** In the running VM's XML alone, so the record ends with this boot, and a later `pulumi up` still finds it. */
export async function recordOldLeases(vm: Vm, leases: Lease[]): Promise<void> {
  if (leases.length === 0) return;
  const entries = leases.map(({ address, expiry }) => element("lease", { address, expiry }));
  const xml = renderXml(element("beforeBoot", {}, entries));
  await vm
    .call(calls.setMetadata, { type: ELEMENT, xml, key: "leases", uri: NAMESPACE, flags: LIVE })
    .catch(ignoring("operationInvalid"));
}

/** Whether the guest came with its memory, by a migration, a managed save or a snapshot, and so has not booted. */
export async function wasResumed(vm: Vm): Promise<boolean> {
  const { state, reason } = await vm.call(calls.state, { flags: 0 });
  return state === RUNNING && [MIGRATED, RESTORED, FROM_SNAPSHOT].includes(reason);
}

/** The counters start at zero with QEMU. A kind of NIC that has none is taken to be in use. */
async function hasSentPackets(vm: Vm, nic: XmlElement): Promise<boolean> {
  try {
    return (await vm.call(calls.traffic, { device: macOf(nic) })).sentBytes > 0;
  } catch (error) {
    if (error instanceof LibvirtError) return true;
    throw error;
  }
}

/** All that can be seen of the boot of a guest that has neither a lease nor an agent. */
export async function hasUsedNetwork(vm: Vm, live: XmlElement): Promise<boolean> {
  const sent = await Promise.all(findAll(live, "devices/interface").map((nic) => hasSentPackets(vm, nic)));
  return sent.includes(true) || wasResumed(vm);
}

/** Those of `addresses`, which come from the host's leases or ARP table, that the guest has used since it started. */
export async function addressesOfThisBoot(vm: Vm, live: XmlElement, addresses: string[]): Promise<string[]> {
  if (addresses.length === 0 || !(await hasUsedNetwork(vm, live))) return [];
  const recorded = descendants(live, "leases:lease").map(({ attributes }) => attributes);
  const leases = recorded.length > 0 ? await leasesOf(vm, live) : [];
  const old = leases.filter(({ address, expiry }) =>
    recorded.some((one) => one.address === address && Number(one.expiry) === expiry),
  );
  return addresses.filter((address) => !old.some((one) => one.address === address));
}
