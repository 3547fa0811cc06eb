/** libvirt accepts a definition and then stores what it makes of it, which may not be what was asked. */
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../lifecycle/errors";
import type { XmlElement } from "../xml";
import { deviceFor } from "./disks/xml";
import type { InputName } from "./fields";
import { metadataOf } from "./metadata";
import { observeNics } from "./nics";
import { changedMappings, matches, type XmlChange } from "./xml/definition";

function notTaken(input: InputName, stored?: unknown): InputError {
  const value = stored === undefined ? "" : `, and stored ${JSON.stringify(stored)}`;
  return new InputError(
    input,
    `libvirt did not take this value${value}. Something else in the VM's XML decides it: see \`virsh dumpxml\`, and extraXml.`,
  );
}

/** An error for the first changed input that `sent` has as the program says, and `stored` has not. */
export function changeNotTaken(
  sent: XmlElement,
  stored: XmlElement,
  change: XmlChange,
): InputError | undefined {
  const { inputs, imported, changed } = change;
  const isLost = (has: (domain: XmlElement) => boolean) => has(sent) && !has(stored);
  for (const { xml, cause } of changedMappings(change)) {
    if (isLost((domain) => matches(xml, domain, change)))
      return notTaken(cause, xml.read(stored, change)[cause]);
  }
  const { macs, disks } = metadataOf(sent);
  const nicsIn = (domain: XmlElement) => observeNics(domain, inputs.nics ?? [], macs, imported);
  if (changed.has("nics") && isLost((domain) => isDeepStrictEqual(nicsIn(domain), inputs.nics ?? [])))
    return notTaken("nics", nicsIn(stored));
  const hasDisks = (domain: XmlElement) => disks.every((record) => deviceFor(domain, record));
  return change.disks && isLost(hasDisks) ? notTaken("disks") : undefined;
}
