/** libvirt accepts a definition and then stores what it makes of it, which may not be what was asked. */
import { InputError } from "../../lifecycle/errors";
import { isSame } from "../../lifecycle/fields";
import type { Network } from "./api";
import { fields, type Inputs, xmlFields } from "./fields";

/** Throws unless the network has each input that was `applied`, both in its definition and as it runs. */
export function requireTaken(
  { defined, live = defined }: Network,
  inputs: Inputs,
  applied: (name: keyof Inputs) => boolean,
): void {
  for (const { name, wire } of xmlFields.filter((field) => applied(field.name))) {
    const stored = [defined, live].map((xml) => wire.read(xml, inputs[name]));
    const differing = stored.findIndex((value) => !isSame(fields[name], value, inputs[name]));
    if (differing < 0) continue;
    throw new InputError(
      name,
      `libvirt did not take this value, and has ${JSON.stringify(stored[differing]) ?? "none"}. See \`virsh net-dumpxml\`.`,
    );
  }
}
