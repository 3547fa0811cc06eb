import type { Check, KnownInputs } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import type { Host } from "../host";
import { fields, type Inputs, type Lease } from "./fields";
import { networksWithSubnet } from "./read";
import { addressOf, MAX_RANGE_LENGTH, numberOf, type Subnet, subnetOf } from "./subnet";
import { markOf } from "./xml";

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
  if (length > MAX_RANGE_LENGTH)
    throw new InputError("dhcp.end", `a range holds at most ${MAX_RANGE_LENGTH} addresses. Shorten it.`);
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

/** The rules between inputs. One that is not known yet passes. */
export function checkInputs({ known, unknown }: KnownInputs<Inputs>): void {
  const { cidr, dhcp, leases = [], dnsDomain } = known;
  const mode = unknown.has("mode") ? undefined : (known.mode ?? fields.mode.default);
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

export const check: Check<Inputs, Host> = {
  inputs: (_operation, inputs) => checkInputs(inputs),

  async withService(context, { known, olds }) {
    if (known.cidr === undefined || known.cidr === olds?.cidr) return;
    checkGateway(known, addressOf(subnetOf(known.cidr).first));
    // Only a warning, since it may be the very network that this one replaces.
    for (const { ref, xml } of await networksWithSubnet(context.session, known.cidr)) {
      if (!markOf(xml)) context.warn(`cidr: the network "${ref.name}" has this subnet, and only one can.`);
    }
  },
};
