/** Hands the guest its Ignition config, by the path of the volume so that the XML holds none of it. */
import { add, drop, element, findAll, type XmlElement } from "../../xml";

/** Where Fedora CoreOS and Flatcar look among QEMU's firmware settings. */
const NAMES = ["opt/com.coreos/config", "opt/org.flatcar-linux/config"];

/**
 * The volume is attached as the seed's drive too. Older libvirt adds a VM's disks to its AppArmor profile, and not
 * the files of these entries.
 */
export function writeIgnition(domain: XmlElement, path: string): void {
  const section =
    findAll(domain, "sysinfo").find(({ attributes }) => attributes.type === "fwcfg") ??
    add(domain, element("sysinfo", { type: "fwcfg" }));
  drop(section, ({ attributes }) => NAMES.includes(attributes.name ?? ""));
  for (const name of NAMES) add(section, element("entry", { name, file: path }));
}
