/** Where the inputs are in a network's XML. What they do not cover is carried through untouched. */
import { type Mark, markLabels, NONCE_LABEL, OWNER_LABEL } from "../../lifecycle/marks";
import { attributeAt, dropNamed, element, elementsIn, find, findAll, put, type XmlElement } from "../xml";
import { addressOf, isAddress, prefixOf, type Subnet, subnetAround, subnetOf } from "./subnet";

/** The `wire` of a field's descriptor. */
export interface XmlMapping<T> {
  /** The real value, in the form of `declared` where both mean the same. */
  read(network: XmlElement, declared?: T): T | undefined;
  /** Edits the XML. `former` are the values that the program had before. */
  write(network: XmlElement, value: T | undefined, former: (T | undefined)[]): void;
}

/** It is found on users' networks: never change it. */
const NAMESPACE = "urn:pulumi-private-cloud";

export const markXml = (mark: Mark): XmlElement =>
  element("metadata", {}, element("pulumi:mark", { "xmlns:pulumi": NAMESPACE, ...markLabels(mark) }));

export function markOf(network: XmlElement): Partial<Mark> | undefined {
  const isOurs = ({ attributes }: XmlElement) => Object.values(attributes).includes(NAMESPACE);
  const labels = elementsIn(find(network, "metadata")).find(isOurs)?.attributes;
  return labels && { nonce: labels[NONCE_LABEL], owner: labels[OWNER_LABEL] };
}

export interface Ipv4 {
  ip: XmlElement;
  gateway: string;
  subnet: Subnet;
}

/** The inputs describe a network's first IPv4 subnet. */
export function ipv4Of(network: XmlElement): Ipv4 | undefined {
  const ip = findAll(network, "ip").find(({ attributes }) => isAddress(attributes.address ?? ""));
  if (!ip) return undefined;
  const { address: gateway = "", prefix, netmask } = ip.attributes;
  // With neither, libvirt goes by the address's class.
  const byClass = parseInt(gateway) < 128 ? 8 : parseInt(gateway) < 192 ? 16 : 24;
  const length = Number(prefix ?? (netmask && prefixOf(netmask)) ?? byClass);
  return { ip, gateway, subnet: subnetAround(gateway, length) };
}

const FORWARD_MODES = { nat: "nat", routed: "route", bridged: "bridge", isolated: undefined } as const;
type Mode = keyof typeof FORWARD_MODES;

export const modeXml: XmlMapping<Mode> = {
  read(network) {
    const forward = find(network, "forward");
    const actual = forward && (forward.attributes.mode ?? "nat");
    // A mode that the input lacks keeps libvirt's name, so that it matches no program.
    return (Object.entries(FORWARD_MODES).find(([, mode]) => mode === actual)?.[0] ?? actual) as Mode;
  },
  write(network, mode) {
    if (mode && mode !== "isolated") put(network, element("forward", { mode: FORWARD_MODES[mode] }));
  },
};

export const cidrXml: XmlMapping<string> = {
  read: (network) => ipv4Of(network)?.subnet.cidr,
  write(network, cidr) {
    if (cidr === undefined) return;
    const { first, prefix } = subnetOf(cidr);
    put(network, element("ip", { address: addressOf(first), prefix }));
  },
};

export const bridgeXml: XmlMapping<string> = {
  read: (network) => attributeAt(network, "bridge", "name"),
  write(network, name) {
    if (name !== undefined) put(network, element("bridge", { name }));
  },
};

export const dnsDomainXml: XmlMapping<string> = {
  read: (network) => attributeAt(network, "domain", "name"),
  write(network, name) {
    // Unless it is local, dnsmasq forwards names that it lacks, and the host's resolver may send them back.
    const attributes = find(network, "domain")?.attributes ?? { localOnly: "yes" };
    if (name === undefined) dropNamed(network, "domain");
    else put(network, element("domain", { ...attributes, name }));
  },
};
