/** The guest's network configuration, written from the static addresses on its NICs. */

import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { z } from "zod";
import { InputError } from "../lifecycle/errors";
import { isRecord } from "../lifecycle/paths";
import type { SeedSettings } from "./fields";
import { parseIgnition } from "./ignition";
import type { CloudInit } from "./schema";
import { enabledCloudInit, seedMethod } from "./settings";

const isAddress = (text: string) => isIP(text) !== 0 && !text.includes("%");

function isAddressWithPrefix(text: string): boolean {
  const [, address = ""] = /^(.*)\/[1-9]\d*$/.exec(text) ?? [];
  return isAddress(address) && ipaddr.isValidCIDR(text);
}

const address = z.string().refine(isAddress, 'must be an IP address with no prefix, such as "10.0.0.1".');

/** Spread these into a NIC's schema. */
export const staticAddressShape = {
  ip: z
    .string()
    .refine(isAddressWithPrefix, 'must be an address and the length of its prefix, such as "10.0.0.5/24".')
    .optional(),
  gateway: address.optional(),
  dns: z.array(address).optional(),
};

export type StaticAddress = z.infer<z.ZodObject<typeof staticAddressShape>>;

/** A NIC that the configuration names. Without an `ip`, it uses DHCP. */
export interface GuestNic extends StaticAddress {
  mac: string;
}

export const addressOf = (ip: string): string => ipaddr.parseCIDR(ip)[0].toString();

function partsOf(ip: string) {
  const [parsed, prefix] = ipaddr.parseCIDR(ip);
  const isV4 = parsed.kind() === "ipv4";
  const netmask = (isV4 ? ipaddr.IPv4 : ipaddr.IPv6).subnetMaskFromPrefixLength(prefix).toString();
  return { parsed, prefix, isV4, netmask };
}

function checkAddress({ ip, gateway, dns }: StaticAddress, index: number): void {
  const refuse = (key: string, problem: string) => new InputError(["nics", index, key], problem);
  if (ip === undefined) {
    if (gateway === undefined && !dns?.length) return;
    throw refuse(gateway === undefined ? "dns" : "gateway", "goes with a static address. Set ip too.");
  }
  const { parsed, prefix, isV4 } = partsOf(ip);
  const ends =
    isV4 && prefix < 31
      ? [ipaddr.IPv4.networkAddressFromCIDR(ip), ipaddr.IPv4.broadcastAddressFromCIDR(ip)]
      : [];
  if (ends.map(String).includes(addressOf(ip)) || /unspecified|loopback|multicast/.test(parsed.range())) {
    throw refuse(
      "ip",
      'is not an address that a machine can have. Give the guest\'s own, as in "10.0.0.5/24".',
    );
  }
  if (gateway === undefined) return;
  const router = ipaddr.parse(gateway);
  const isOnLink =
    router.kind() === parsed.kind() &&
    (router.match(parsed, prefix) || (!isV4 && router.range() === "linkLocal"));
  if (!isOnLink || router.toString() === addressOf(ip)) {
    throw refuse("gateway", `must be another address in the subnet of ${ip}.`);
  }
}

const NETWORK_FILE =
  /^\/etc\/(netplan\/|network\/interfaces|NetworkManager\/system-connections\/|sysconfig\/network-scripts\/ifcfg-|systemd\/network\/.*\.network$)/;

/** Where the program has a network configuration of its own. */
function ownConfiguration(settings: SeedSettings): string | undefined {
  const key = (["networkData", "networkConfig"] as const).find((one) => enabledCloudInit(settings)?.[one]);
  if (key) return `cloudInit.${key}`;
  const indexIn = (files: unknown) =>
    Array.isArray(files)
      ? files.findIndex((file) => isRecord(file) && NETWORK_FILE.test(String(file.path)))
      : -1;
  const index = indexIn(settings.files);
  if (index >= 0) return `files[${index}]`;
  const config = parseIgnition(settings.ignition);
  const isInIgnition = isRecord(config) && isRecord(config.storage) && indexIn(config.storage.files) >= 0;
  return isInIgnition ? "a file in ignition" : undefined;
}

/** @param settings Left out if they are not known yet. */
export function checkStaticAddresses(nics: StaticAddress[], settings?: SeedSettings): void {
  const addresses = nics.map(({ ip }) => ip && addressOf(ip));
  for (const [index, nic] of nics.entries()) {
    checkAddress(nic, index);
    const first = addresses.indexOf(addresses[index]);
    if (nic.ip !== undefined && first < index) {
      throw new InputError(
        ["nics", index, "ip"],
        `is the same as that of nics[${first}]. Give each its own.`,
      );
    }
  }
  const index = addresses.findIndex(Boolean);
  if (index < 0 || !settings) return;
  const own = ownConfiguration(settings);
  if (own) {
    throw new InputError(
      ["nics", index, "ip"],
      `writes the guest's network configuration, and so does ${own}. Put the address there, or leave that out.`,
    );
  }
  if (seedMethod(settings) === "none" && !enabledCloudInit(settings)) {
    throw new InputError(
      ["nics", index, "ip"],
      "cannot reach the guest, because seed is false. Leave one out.",
    );
  }
}

/** Those with an address, and the first, which keeps the DHCP that it has in a guest with no configuration. */
export function configuredNics(nics: StaticAddress[], macs: (string | undefined)[]): GuestNic[] {
  if (nics.every(({ ip }) => ip === undefined)) return [];
  return nics.flatMap(({ ip, gateway, dns = [] }, index) =>
    ip !== undefined || index === 0 ? { mac: macs[index] ?? "", ip, gateway, dns } : [],
  );
}

/** OpenStack's `network_data.json`. Some of cloud-init's renderers only take name servers from a subnet. */
function networkData(nics: GuestNic[]): CloudInit["networkData"] {
  const networks = nics.map(({ ip, gateway, dns = [] }, index) => {
    const ids = { id: `network${index}`, link: `nic${index}` };
    if (ip === undefined) return { ...ids, type: "ipv4_dhcp" };
    const { isV4, netmask } = partsOf(ip);
    return {
      ...ids,
      type: isV4 ? "ipv4" : "ipv6",
      ip_address: addressOf(ip),
      netmask,
      // cloud-init writes an entry of `routes` as a `route` command for ifupdown, and few images have that command.
      ...(gateway !== undefined && { gateway }),
      ...(dns.length > 0 && { dns_nameservers: dns }),
    };
  });
  return {
    links: nics.map(({ mac }, index) => ({ id: `nic${index}`, type: "phy", ethernet_mac_address: mac })),
    networks,
    services: [...new Set(nics.flatMap(({ dns = [] }) => dns))].map((address) => ({ type: "dns", address })),
  };
}

/** Version 1, in which every release of cloud-init finds a NIC by its MAC. */
function networkConfig(nics: GuestNic[], macs: string[]): CloudInit["networkConfig"] {
  const subnetOf = ({ ip, gateway, dns = [] }: GuestNic) =>
    ip === undefined
      ? { type: "dhcp4" }
      : {
          type: partsOf(ip).isV4 ? "static" : "static6",
          address: ip,
          ...(gateway !== undefined && { gateway }),
          ...(dns.length > 0 && { dns_nameservers: dns }),
        };
  const config = nics.map((nic) => ({
    type: "physical",
    name: `eth${macs.indexOf(nic.mac)}`,
    mac_address: nic.mac,
    subnets: [subnetOf(nic)],
  }));
  return { version: 1, config };
}

const lines = (...all: (string | false)[]) => `${all.filter(Boolean).join("\n")}\n`;

/** With no cloud-init to ask the guest, each network manager gets its file, and the one that runs reads it. */
function networkFiles({ mac, ip, gateway, dns = [] }: GuestNic): NonNullable<SeedSettings["files"]> {
  const name = `pulumi-${mac.replaceAll(":", "")}`;
  const isV4 = ip === undefined || partsOf(ip).isV4;
  const servers = (version: number) => dns.filter((server) => isIP(server) === version).join(";");
  const keyfileSection = (version: number) => {
    const isStatic = ip !== undefined && isV4 === (version === 4);
    const isOff = version === 4 && !isV4;
    return [
      `[ipv${version}]`,
      `method=${isStatic ? "manual" : isOff ? "disabled" : "auto"}`,
      isStatic && `address1=${ip}${gateway === undefined ? "" : `,${gateway}`}`,
      !isOff && servers(version) !== "" && `dns=${servers(version)};`,
    ];
  };
  const networkd = lines(
    ...["[Match]", `MACAddress=${mac}`, "Type=ether", "[Network]"],
    ip === undefined ? "DHCP=ipv4" : `Address=${ip}`,
    gateway !== undefined && `Gateway=${gateway}`,
    ...dns.map((server) => `DNS=${server}`),
  );
  const keyfile = lines(
    ...["[connection]", `id=${name}`, "type=ethernet", "autoconnect-priority=100"],
    ...["[ethernet]", `mac-address=${mac}`, ...keyfileSection(4), ...keyfileSection(6)],
  );
  const ifupdown = lines(
    `auto mac/${mac}/=${name}`,
    `iface ${name} ${isV4 ? "inet" : "inet6"} ${ip === undefined ? "dhcp" : "static"}`,
    ip !== undefined && `  address ${ip}`,
    gateway !== undefined && `  gateway ${gateway}`,
    dns.length > 0 && `  dns-nameservers ${dns.join(" ")}`,
  );
  return [
    { path: `/etc/systemd/network/05-${name}.network`, content: networkd },
    { path: `/etc/NetworkManager/system-connections/${name}.nmconnection`, content: keyfile, mode: "0600" },
    { path: `/etc/network/interfaces.d/${name}`, content: ifupdown },
  ];
}

/** `settings`, as if the program had written the network configuration itself. */
export function withStaticAddresses<S extends SeedSettings>(
  settings: S,
  all: StaticAddress[],
  macs: string[],
): S {
  const nics = configuredNics(all, macs);
  if (nics.length === 0) return settings;
  if (seedMethod(settings) !== "cloud-init" && !enabledCloudInit(settings)) {
    return { ...settings, files: [...nics.flatMap(networkFiles), ...(settings.files ?? [])] };
  }
  const cloudInit = enabledCloudInit(settings);
  const network =
    cloudInit?.datasource === "nocloud"
      ? { networkConfig: networkConfig(nics, macs) }
      : { networkData: networkData(nics) };
  return { ...settings, cloudInit: { ...cloudInit, ...network } };
}
