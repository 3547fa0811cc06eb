/** The NICs' static addresses, which are part of the seed. provider/seed writes them for the guest. */
import { isDeepStrictEqual } from "node:util";
import { hasUnknown, UNKNOWN } from "../../lifecycle/paths";
import { addressOf, configuredNics } from "../../seed/static-addresses";
import type { XmlElement } from "../xml";
import type { GuestInterface } from "./api";
import { type ExistingVm, type Inputs, type Nic, STORED } from "./fields";
import { metadataOf } from "./metadata";
import { keptMacs } from "./nics";

export function staticAddresses({ nics = [] }: Inputs, macs: string[] = []) {
  return nics.flatMap(({ ip }, index) =>
    ip === undefined ? [] : { mac: macs[index] ?? "", ip: addressOf(ip) },
  );
}

/** Whether the guest's network configuration would differ, be it only in the MAC that an address is for. */
export function changesAddresses(
  { inputs, outputs, imported }: ExistingVm,
  nics: Nic[] | undefined,
): boolean {
  if (imported && nics === undefined) return false;
  const [before, after] = [inputs.nics ?? [], nics ?? []];
  const macs = outputs[STORED.managed]?.macs ?? [];
  // State does not say which card a NIC has once one is missing.
  const canMatch = before.length === macs.length;
  return !isDeepStrictEqual(
    configuredNics(before, canMatch ? macs : []),
    configuredNics(
      after,
      canMatch
        ? keptMacs(before, macs, after).map((mac, index) => after[index]?.mac?.toLowerCase() ?? mac)
        : [],
    ),
  );
}

/** The same, for NICs of which some part is not known yet. A wholly unknown one is taken to gain no address. */
export function mayChangeAddresses(existing: ExistingVm, given: unknown): boolean {
  const nics = [given].flat() as (Nic | typeof UNKNOWN)[];
  const known = nics.filter((nic): nic is Nic => nic !== UNKNOWN);
  if (![...known, ...(existing.inputs.nics ?? [])].some(({ ip }) => ip !== undefined)) return false;
  return (
    known.length < nics.length ||
    known.some(({ mac, ip, gateway, dns }) => hasUnknown([mac, ip, gateway, dns])) ||
    changesAddresses(existing, known)
  );
}

/** The static addresses that the VM booted with, as a source of addresses would report them. */
export function staticInterfaces(live: XmlElement, macs: string[]): GuestInterface[] {
  const { addresses = [] } = metadataOf(live);
  return addresses
    .filter(({ mac }) => macs.includes(mac))
    .map(({ mac, ip }) => ({ name: mac, mac, addresses: [{ type: 0, address: ip, prefix: 0 }] }));
}
