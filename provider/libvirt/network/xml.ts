/** Between inputs and a network's XML. What the inputs do not cover is carried through untouched. */
import { isDeepStrictEqual } from "node:util";
import { type Mark, markLabels, NONCE_LABEL, OWNER_LABEL } from "../../lifecycle/marks";
import { attributeAt, element, elementsIn, find, findAll, type XmlElement } from "../xml";
import {
  addressOf,
  isAddress,
  prefixOf,
  type Range,
  type Subnet,
  subnetAround,
  subnetOf,
  wholeRange,
} from "./addresses";
import { type Inputs, type Lease, macOf, type Mode } from "./schema";

/** It is found on users' networks: never change it. */
const NAMESPACE = "urn:pulumi-private-cloud";

const FORWARD_MODES = { nat: "nat", routed: "route", bridged: "bridge", isolated: undefined } as const;

export function markOf(root: XmlElement): Partial<Mark> | undefined {
  const isOurs = ({ attributes }: XmlElement) => Object.values(attributes).includes(NAMESPACE);
  const labels = elementsIn(find(root, "metadata")).find(isOurs)?.attributes;
  return labels && { nonce: labels[NONCE_LABEL], owner: labels[OWNER_LABEL] };
}

export interface Addressing {
  /** Among the network's `<ip>` elements. */
  index: number;
  ip: XmlElement;
  gateway: string;
  subnet: Subnet;
}

/** The inputs describe a network's first IPv4 subnet. */
export function addressingOf(root: XmlElement): Addressing | undefined {
  const all = findAll(root, "ip");
  const ip = all.find(({ attributes }) => isAddress(attributes.address ?? ""));
  if (!ip) return undefined;
  const { address: gateway = "", prefix, netmask } = ip.attributes;
  // With neither, libvirt goes by the address's class.
  const byClass = parseInt(gateway) < 128 ? 8 : parseInt(gateway) < 192 ? 16 : 24;
  const length = Number(prefix ?? (netmask && prefixOf(netmask)) ?? byClass);
  return { index: all.indexOf(ip), ip, gateway, subnet: subnetAround(gateway, length) };
}

function rangeFor(dhcp: Inputs["dhcp"], { subnet, gateway }: Addressing): Range | undefined {
  return dhcp === true ? wholeRange(subnet, gateway) : dhcp || undefined;
}

function rangeIn({ ip }: Addressing): Range | undefined {
  const { start, end } = find(ip, "dhcp/range")?.attributes ?? {};
  return start && end ? { start, end } : undefined;
}

function leaseIn({ attributes: { mac = "", ip = "", name } }: XmlElement): Lease {
  return { mac, ip, ...(name !== undefined && { hostname: name }) };
}

/** libvirt's own word stands for a mode that the inputs lack, so that it matches none of them. */
function modeOf(root: XmlElement): Mode {
  const forward = find(root, "forward");
  const word = forward && (forward.attributes.mode ?? "nat");
  return (Object.entries(FORWARD_MODES).find(([, mode]) => mode === word)?.[0] ?? word) as Mode;
}

/** The network as inputs, spelled as `declared` spells them. Leases for other MACs are someone else's. */
export function settingsOf(root: XmlElement, declared: Inputs): Inputs {
  const addressing = addressingOf(root);
  const range = addressing && rangeIn(addressing);
  const asDeclared = !addressing || isDeepStrictEqual(range, rangeFor(declared.dhcp, addressing));
  const macs = (declared.leases ?? []).map(macOf);
  return {
    mode: modeOf(root),
    cidr: addressing?.subnet.cidr,
    bridge: attributeAt(root, "bridge", "name"),
    dhcp: asDeclared ? declared.dhcp : (range ?? false),
    leases: findAll(addressing?.ip, "dhcp/host")
      .map(leaseIn)
      .filter((lease) => macs.includes(macOf(lease))),
    dnsDomain: attributeAt(root, "domain", "name"),
  };
}

export interface Edit {
  inputs: Inputs;
  /** The inputs to apply. */
  fields: ReadonlySet<keyof Inputs>;
  /** Leases that the program used to have. */
  formerLeases: Lease[];
}

function replace(parent: XmlElement, old: (XmlElement | undefined)[], fresh: XmlElement[]): void {
  parent.children = [...fresh, ...parent.children.filter((child) => !old.includes(child as XmlElement))];
}

function editDhcp(addressing: Addressing, { inputs, fields, formerLeases }: Edit): void {
  const { ip } = addressing;
  const dhcp = find(ip, "dhcp") ?? element("dhcp");
  const range = rangeFor(inputs.dhcp, addressing);
  if (fields.has("dhcp") && !isDeepStrictEqual(range, rangeIn(addressing))) {
    if (range) replace(dhcp, [find(dhcp, "range")], [element("range", { ...range })]);
    else replace(dhcp, findAll(dhcp, "range"), []);
  }
  if (fields.has("leases")) {
    const leases = inputs.leases ?? [];
    const macs = [...formerLeases, ...leases].map(macOf);
    const ours = findAll(dhcp, "host").filter((host) => macs.includes(macOf(leaseIn(host))));
    replace(
      dhcp,
      ours,
      leases.map((one) => element("host", { mac: macOf(one), name: one.hostname, ip: one.ip })),
    );
  }
  replace(ip, [dhcp], dhcp.children.length > 0 ? [dhcp] : []);
}

export function edited(original: XmlElement, edit: Edit): XmlElement {
  const root = structuredClone(original);
  const { dnsDomain } = edit.inputs;
  if (edit.fields.has("dnsDomain")) {
    const old = find(root, "domain");
    // Unless it is local, dnsmasq forwards names that it lacks, and the host's resolver may send them back.
    const attributes = { ...(old?.attributes ?? { localOnly: "yes" }), name: dnsDomain };
    replace(root, [old], dnsDomain === undefined ? [] : [element("domain", attributes)]);
  }
  const addressing = addressingOf(root);
  if (addressing) editDhcp(addressing, edit);
  return root;
}

/** Its UUID is the mark's nonce, so that defining it twice makes one network. */
export function newNetwork(name: string, inputs: Inputs & { mode: Mode }, mark: Mark): XmlElement {
  const { mode, bridge } = inputs;
  const subnet = inputs.cidr === undefined ? undefined : subnetOf(inputs.cidr);
  const root = element(
    "network",
    {},
    element("name", {}, name),
    element("uuid", {}, mark.nonce),
    element("metadata", {}, element("pulumi:mark", { "xmlns:pulumi": NAMESPACE, ...markLabels(mark) })),
    mode !== "isolated" && element("forward", { mode: FORWARD_MODES[mode] }),
    bridge !== undefined && element("bridge", { name: bridge }),
    subnet && element("ip", { address: addressOf(subnet.first), prefix: subnet.prefix }),
  );
  return edited(root, { inputs, fields: new Set(["dhcp", "leases", "dnsDomain"]), formerLeases: [] });
}

export interface LiveChange {
  verb: "delete" | "add";
  section: "range" | "host";
  entry: XmlElement;
}

/** What turns one running network's ranges and leases into the other's. Deletions free addresses, so they lead. */
export function liveChanges(from: XmlElement, to: XmlElement): LiveChange[] {
  const onlyIn = (verb: LiveChange["verb"], here: XmlElement, there: XmlElement) =>
    (["range", "host"] as const).flatMap((section) => {
      const entries = (root: XmlElement) => findAll(addressingOf(root)?.ip, `dhcp/${section}`);
      const others = entries(there);
      return entries(here)
        .filter((entry) => !others.some((other) => isDeepStrictEqual(entry, other)))
        .map((entry) => ({ verb, section, entry }));
    });
  return [...onlyIn("delete", from, to), ...onlyIn("add", to, from)];
}
