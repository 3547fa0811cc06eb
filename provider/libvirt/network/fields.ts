import { z } from "zod";
import type { LibvirtNetworkArgs } from "../../../sdk/libvirt/network";
import {
  defineFields,
  type InputsOf,
  type OutputFields,
  schemaOf,
  type ValueOf,
  type WithDefaults,
} from "../../lifecycle/fields";
import { hostFields } from "../host";
import { objectName } from "../names";
import { dhcpXml, leasesXml, macOf } from "./dhcp";
import { isAddress, isCidr } from "./subnet";
import { bridgeXml, cidrXml, dnsDomainXml, modeXml, type XmlMapping } from "./xml";

const address = z.string().refine(isAddress, "must be an IPv4 address, such as 10.0.0.10.");

const lease = z.strictObject({
  mac: z
    .string()
    .regex(
      /^[0-9a-f][02468ace](:[0-9a-f]{2}){5}$/i,
      "must be a unicast MAC address, such as 52:54:00:12:34:56.",
    ),
  ip: address,
  hostname: z
    .string()
    .regex(
      /^[a-z][a-z0-9.-]{0,252}$/i,
      "must start with a letter, and hold only letters, digits, - and dots.",
    )
    .optional(),
});

type Wires<Args> = { [K in keyof Required<Args>]: XmlMapping<ValueOf<Args, K>> };

/** They are written to the XML in this order, and `dhcp` and `leases` go inside the element of `cidr`. */
export const fields = defineFields<LibvirtNetworkArgs, Wires<LibvirtNetworkArgs>>()({
  ...hostFields,
  name: { schema: objectName.optional(), change: "replace" },
  mode: {
    schema: z.enum(["nat", "routed", "isolated", "bridged"]).optional(),
    change: "replace",
    default: "nat",
    wire: modeXml,
  },
  cidr: {
    schema: z
      .string()
      .refine(isCidr, "must be an IPv4 subnet from /8 to /30, such as 10.0.0.0/24.")
      .optional(),
    change: "replace",
    wire: cidrXml,
  },
  bridge: {
    schema: z
      .string()
      .regex(/^[\w.-]{1,15}$/, "must be a device's name: at most 15 letters, digits, _, - and dots.")
      .optional(),
    change: "replace",
    wire: bridgeXml,
  },
  dhcp: {
    schema: z.union([z.boolean(), z.strictObject({ start: address, end: address })]).optional(),
    change: "update",
    default: true,
    wire: dhcpXml,
  },
  leases: {
    schema: z.array(lease).optional(),
    change: "update",
    meaning: (leases) => leases.map((one) => [macOf(one), one.ip, one.hostname].join()).sort(),
    wire: leasesXml,
  },
  dnsDomain: {
    schema: z
      .string()
      .max(253)
      .regex(/^[\w-]+(\.[\w-]+)*$/, "must be a domain name, such as lab.example.org.")
      .optional(),
    change: "update",
    wire: dnsDomainXml,
  },
  autostart: { schema: z.boolean().optional(), change: "update", default: true },
});

export const schema = schemaOf(fields);

export type Inputs = InputsOf<typeof fields>;
export type InputsWithDefaults = WithDefaults<typeof fields>;
export type Lease = z.infer<typeof lease>;

/** The inputs that are kept in the network's XML. */
export const xmlFields = Object.entries(fields).flatMap(
  ([name, { wire }]: [string, { wire?: XmlMapping<unknown> }]) =>
    wire ? { name: name as keyof Inputs, wire } : [],
);

export interface Outputs {
  name: string;
  bridge: string | undefined;
  cidr: string | undefined;
  gateway: string | undefined;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: { stableUnless: [] },
  bridge: { stableUnless: [] },
  cidr: { stableUnless: [] },
  gateway: { from: ["cidr"], stableUnless: [] },
};
