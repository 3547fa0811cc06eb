/** An entry of `networks`, which servers and containers share. */
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { z } from "zod";

export const nicSchema = z
  .strictObject({
    network: z.string().min(1).optional(),
    fixedIp: z.string().refine(isIP, "must be an IPv4 or IPv6 address, with no prefix length.").optional(),
    port: z.string().min(1).optional(),
  })
  .refine(
    ({ network, port }) => (network === undefined) !== (port === undefined),
    "needs exactly one of network and port.",
  )
  .refine(({ port, fixedIp }) => port === undefined || fixedIp === undefined, {
    path: ["fixedIp"],
    message: "cannot be used with port, which has its own address. Remove one of them.",
  });

export type Nic = z.infer<typeof nicSchema>;

/** The one spelling that Neutron gives an address. */
export const canonicalAddress = (address: string): string =>
  ipaddr.isValid(address) ? ipaddr.parse(address).toString() : address;
