/** What a LibvirtNetwork's inputs may be. */
import { z } from "zod";
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import { hostShape } from "../host";
import { objectName } from "../names";
import { addressOf, isAddress, LONGEST_RANGE, numberOf, type Subnet, subnetOf } from "./addresses";

const address = z.string().refine(isAddress, "must be an IPv4 address, such as 10.0.0.10.");

function isCidr(text: string): boolean {
  const [, start = "", prefix] = /^(.*)\/([1-9]\d?)$/.exec(text) ?? [];
  return isAddress(start) && Number(prefix) >= 8 && Number(prefix) <= 30;
}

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

export const schema = z.strictObject({
  ...hostShape,
  name: objectName.optional(),
  mode: z.enum(["nat", "routed", "isolated", "bridged"]).optional(),
  cidr: z.string().refine(isCidr, "must be an IPv4 subnet from /8 to /30, such as 10.0.0.0/24.").optional(),
  bridge: z
    .string()
    .regex(/^[\w.-]{1,15}$/, "must be a device's name: at most 15 letters, digits, _, - and dots.")
    .optional(),
  dhcp: z.union([z.boolean(), z.strictObject({ start: address, end: address })]).optional(),
  leases: z.array(lease).optional(),
  dnsDomain: z
    .string()
    .max(253)
    .regex(/^[\w-]+(\.[\w-]+)*$/, "must be a domain name, such as lab.example.org.")
    .optional(),
  autostart: z.boolean().optional(),
});

export type Inputs = z.infer<typeof schema>;
export type Lease = z.infer<typeof lease>;
export type Mode = NonNullable<Inputs["mode"]>;

export const macOf = ({ mac }: Lease): string => mac.toLowerCase();

export function isSameLeases(a: Lease[], b: Lease[]): boolean {
  const spelled = (leases: Lease[]) =>
    leases
      .map((one) => [macOf(one), one.ip, one.hostname].join())
      .sort()
      .join(" ");
  return spelled(a) === spelled(b);
}

function checkDuplicates(leases: Lease[]): void {
  for (const key of ["mac", "ip", "hostname"] as const) {
    const values = leases.map((one) => one[key]?.toLowerCase());
    values.forEach((value, index) => {
      const first = values.indexOf(value);
      if (value === undefined || first === index) return;
      throw new InputError(
        ["leases", index, key],
        `is the same as leases[${first}].${key}. Each lease needs its own.`,
      );
    });
  }
}

function checkAddresses(subnet: Subnet, { dhcp, leases = [] }: Inputs): void {
  const inside = (path: Path, value: string) => {
    if (numberOf(value) >= subnet.first && numberOf(value) <= subnet.last) return;
    throw new InputError(
      path,
      `is outside cidr. Use an address from ${addressOf(subnet.first + 1)} to ${addressOf(subnet.last)}.`,
    );
  };
  leases.forEach(({ ip }, index) => inside(["leases", index, "ip"], ip));
  if (typeof dhcp !== "object") return;
  inside(["dhcp", "start"], dhcp.start);
  inside(["dhcp", "end"], dhcp.end);
  const length = numberOf(dhcp.end) - numberOf(dhcp.start) + 1;
  if (length < 1) throw new InputError("dhcp.end", "comes before dhcp.start. Swap them.");
  if (length > LONGEST_RANGE)
    throw new InputError("dhcp.end", `a range holds at most ${LONGEST_RANGE} addresses. Shorten it.`);
}

/** The host's address is the subnet's first, except on a network that was imported. */
export function checkGateway({ leases = [] }: Inputs, gateway: string | undefined): void {
  const index = leases.findIndex(({ ip }) => ip === gateway);
  if (index >= 0)
    throw new InputError(
      ["leases", index, "ip"],
      "is the host's own address on this network. Choose another.",
    );
}

/** The rules between inputs. One that is not known yet is given the benefit of the doubt. */
export function checkInputs(known: Inputs, unknown: ReadonlySet<keyof Inputs>): void {
  const { cidr, dhcp, leases = [], dnsDomain } = known;
  const mode = unknown.has("mode") ? undefined : (known.mode ?? "nat");
  const lacks = (field: keyof Inputs) => known[field] === undefined && !unknown.has(field);
  if (mode === "bridged" && lacks("bridge")) {
    throw new InputError(
      "bridge",
      "is required for a bridged network. Name a bridge that the host has, such as br0.",
    );
  }
  if (mode === "bridged" && cidr !== undefined) {
    throw new InputError(
      "cidr",
      "a bridged network takes its addresses from the LAN that it joins. Remove it.",
    );
  }
  if ((mode === "nat" || mode === "routed") && lacks("cidr")) {
    throw new InputError(
      "cidr",
      `is required when mode is "${mode}". Set it to a subnet, such as 10.0.0.0/24.`,
    );
  }
  const needsSubnet = {
    dhcp: typeof dhcp === "object",
    leases: leases.length > 0,
    dnsDomain: dnsDomain !== undefined,
  };
  for (const [field, given] of Object.entries(needsSubnet)) {
    if (given && lacks("cidr"))
      throw new InputError(field, "needs a network with a cidr. Set one, or remove this.");
  }
  checkDuplicates(leases);
  if (cidr === undefined) return;
  const subnet = subnetOf(cidr);
  if (subnet.cidr !== cidr)
    throw new InputError("cidr", `is not the start of its subnet. Write ${subnet.cidr}.`);
  checkAddresses(subnet, known);
}
