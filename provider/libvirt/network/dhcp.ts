/** The DHCP range and the leases, which libvirt can change on a running network. */
import { isDeepStrictEqual } from "node:util";
import { drop, element, ensure, find, findAll, type XmlElement } from "../xml";
import type { DhcpChange } from "./api";
import type { Lease } from "./fields";
import { type Range, wholeRange } from "./subnet";
import { type Ipv4, ipv4Of, type XmlMapping } from "./xml";

export const macOf = ({ mac }: Lease): string => mac.toLowerCase();

const entriesOf = (network: XmlElement, name: "range" | "host") =>
  findAll(ipv4Of(network)?.ip, `dhcp/${name}`);

function replaceEntries({ ip }: Ipv4, old: XmlElement[], fresh: XmlElement[]): void {
  const dhcp = ensure(ip, "dhcp");
  drop(dhcp, (entry) => old.includes(entry));
  dhcp.children.unshift(...fresh);
  if (dhcp.children.length === 0) drop(ip, (child) => child === dhcp);
}

function rangeFor(dhcp: boolean | Range | undefined, { subnet, gateway }: Ipv4): Range | undefined {
  return dhcp === true ? wholeRange(subnet, gateway) : dhcp || undefined;
}

function rangeIn({ ip }: Ipv4): Range | undefined {
  const { start, end } = find(ip, "dhcp/range")?.attributes ?? {};
  return start && end ? { start, end } : undefined;
}

const hasRange = (ipv4: Ipv4, dhcp?: boolean | Range) =>
  isDeepStrictEqual(rangeIn(ipv4), rangeFor(dhcp, ipv4));

/** The input is the network's first range. */
export const dhcpXml: XmlMapping<boolean | Range> = {
  read(network, declared) {
    const ipv4 = ipv4Of(network);
    return !ipv4 || hasRange(ipv4, declared) ? declared : (rangeIn(ipv4) ?? false);
  },
  write(network, dhcp) {
    const ipv4 = ipv4Of(network);
    if (!ipv4 || hasRange(ipv4, dhcp)) return;
    const [range, ranges] = [rangeFor(dhcp, ipv4), entriesOf(network, "range")];
    if (range) replaceEntries(ipv4, ranges.slice(0, 1), [element("range", { ...range })]);
    else replaceEntries(ipv4, ranges, []);
  },
};

export function leaseIn({ attributes: { mac = "", ip = "", name } }: XmlElement): Lease {
  return { mac, ip, ...(name !== undefined && { hostname: name }) };
}

/** Entries for other MACs are someone else's. */
function entriesFor(network: XmlElement, leases: Lease[]): XmlElement[] {
  const macs = leases.map(macOf);
  return entriesOf(network, "host").filter((entry) => macs.includes(macOf(leaseIn(entry))));
}

export const leasesXml: XmlMapping<Lease[]> = {
  read: (network, declared = []) => entriesFor(network, declared).map(leaseIn),
  write(network, leases = [], former) {
    const ipv4 = ipv4Of(network);
    const ours = entriesFor(network, [...former.flatMap((some) => some ?? []), ...leases]);
    const fresh = leases.map((one) => element("host", { mac: macOf(one), name: one.hostname, ip: one.ip }));
    if (ipv4) replaceEntries(ipv4, ours, fresh);
  },
};

/** What turns one network's ranges and leases into the other's. Deletions free addresses, so they come first. */
export function dhcpChanges(from: XmlElement, to: XmlElement): DhcpChange[] {
  const ipIndex = findAll(from, "ip").findIndex((ip) => ip === ipv4Of(from)?.ip);
  const onlyIn = (command: DhcpChange["command"], here: XmlElement, there: XmlElement) =>
    (["range", "host"] as const).flatMap((section) => {
      const others = entriesOf(there, section);
      return entriesOf(here, section)
        .filter((entry) => !others.some((other) => isDeepStrictEqual(entry, other)))
        .map((entry) => ({ command, section, ipIndex, entry }));
    });
  return [...onlyIn("delete", from, to), ...onlyIn("add", to, from)];
}
