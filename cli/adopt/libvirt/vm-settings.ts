/** The inputs that have a place of their own in a VM's XML, each in its shortest form. */
import { fields, INPUT_NAMES, type Inputs } from "../../../provider/libvirt/domain/fields";
import { matches } from "../../../provider/libvirt/domain/xml/definition";
import type { XmlMapping } from "../../../provider/libvirt/domain/xml/mapping";
import { familyOf, platformOf } from "../../../provider/libvirt/domain/xml/platform";
import { findAll, textAt, type XmlElement } from "../../../provider/libvirt/xml";
import { pick, type Values, withDefaults } from "../../../provider/lifecycle/fields";
import { isRecord } from "../../../provider/lifecycle/paths";

/** Each value that is `value` with one thing less. */
function shorterThan(value: unknown): unknown[] {
  if (!isRecord(value)) return [undefined];
  return [undefined, true, ...Object.keys(value).map((key) => pick(value, (other) => other !== key))];
}

/** Leaves out, one by one, whatever a new VM would have all the same. */
function shortened(read: Values, isEnough: (inputs: Values) => boolean): Values {
  const candidates = Object.entries(read)
    .reverse()
    .filter(([, value]) => value !== undefined && value !== true)
    .flatMap(([name, value]) => shorterThan(value).map((shorter) => ({ ...read, [name]: shorter })));
  const shorter = candidates.find(isEnough);
  return shorter ? shortened(shorter, isEnough) : read;
}

/** These match whenever they are left out, since the host chooses them once. */
function platformInputs(domain: XmlElement, capabilities: XmlElement): Inputs {
  const { type, arch, machine } = platformOf(domain);
  const family = familyOf(machine);
  return {
    type: type === "kvm" ? undefined : (type as Inputs["type"]),
    arch: arch === textAt(capabilities, "host/cpu/arch") ? undefined : arch,
    machine: ["q35", "virt"].includes(family) ? undefined : machine,
  };
}

/** @param others The inputs that are read elsewhere. */
export function settingsOf(domain: XmlElement, capabilities: XmlElement, others: string[]) {
  const inputs: Values = platformInputs(domain, capabilities);
  const unmanaged: string[] = [];
  const vnc = findAll(domain, "devices/graphics").find(({ attributes }) => attributes.type === "vnc");
  const password = vnc?.attributes.passwd;
  const mappings = new Set(
    INPUT_NAMES.flatMap((name) => (name in inputs || others.includes(name) ? [] : (fields[name].wire ?? []))),
  );
  const agrees = (xml: XmlMapping, given: Values, imported: boolean) =>
    Object.entries(given).every(
      ([name, value]) => fields[name as keyof Inputs].schema.safeParse(value).success,
    ) &&
    matches(xml, domain, {
      inputs: withDefaults(
        fields,
        pick(given, (name) => given[name] !== undefined),
        imported,
      ),
      imported,
      capabilities,
    });

  for (const xml of mappings) {
    // The mapping gives a password back only to one who knows it.
    const read: Values = xml.read(domain, { inputs: { vnc: { password } }, imported: true, capabilities });
    const short = shortened(read, (given) => agrees(xml, given, false));
    const stated = Object.keys(short).filter((name) => short[name] !== undefined);
    if (stated.length === 0 || agrees(xml, short, true)) Object.assign(inputs, short);
    else if (agrees(xml, read, true)) Object.assign(inputs, read);
    else unmanaged.push(stated.join(" and "));
  }
  return { inputs, unmanaged };
}
