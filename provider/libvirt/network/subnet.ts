/** IPv4 subnets, with addresses as numbers. */
import { IPv4 } from "ipaddr.js";

export interface Range {
  start: string;
  end: string;
}

export interface Subnet {
  cidr: string;
  prefix: number;
  /** The lowest and the highest address that a machine can have. */
  first: number;
  last: number;
}

/** libvirt refuses a longer DHCP range. */
export const MAX_RANGE_LENGTH = 65535;

export const isAddress = (text: string): boolean => IPv4.isValidFourPartDecimal(text);

export function isCidr(text: string): boolean {
  const [, start = "", prefix] = /^(.*)\/([1-9]\d?)$/.exec(text) ?? [];
  return isAddress(start) && Number(prefix) >= 8 && Number(prefix) <= 30;
}

export const numberOf = (address: string): number =>
  Buffer.from(IPv4.parse(address).toByteArray()).readUInt32BE();
export const addressOf = (value: number): string =>
  [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");

export function subnetAround(address: string, prefix: number): Subnet {
  const size = 2 ** (32 - prefix);
  const network = Math.floor(numberOf(address) / size) * size;
  return { cidr: `${addressOf(network)}/${prefix}`, prefix, first: network + 1, last: network + size - 2 };
}

export function subnetOf(cidr: string): Subnet {
  const [address = "", prefix] = cidr.split("/");
  return subnetAround(address, Number(prefix));
}

export const prefixOf = (netmask: string): number | undefined =>
  IPv4.parse(netmask).prefixLengthFromSubnetMask() ?? undefined;

/** Every address on the larger side of the host's own. */
export function wholeRange({ first, last }: Subnet, gateway: string): Range {
  const own = numberOf(gateway);
  const [start, end] = last - own >= own - first ? [own + 1, last] : [first, own - 1];
  return { start: addressOf(start), end: addressOf(Math.min(end, start + MAX_RANGE_LENGTH - 1)) };
}
