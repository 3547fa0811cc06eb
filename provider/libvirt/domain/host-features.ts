/** What a host says that it can give a VM. */
import type { Host } from "../host";
import { ignoring, LibvirtError, networkRef, procedures, repeatable, xdr } from "../rpc";
import { attributeAt, element, find, findAll, parseXml, textAt, textOf, type XmlElement } from "../xml";
import type { Platform } from "./xml/platform";

const { array, int, optional, string, struct, uhyper, uint } = xdr;
const [name, flags, maybe] = [string, uint, optional(string)];

const calls = procedures("host", {
  networkXml: repeatable(43, { network: networkRef, flags }, { xml: string }),
  networkByName: repeatable(46, { name }, { network: networkRef }),
  deviceXml: repeatable(114, { name, flags }, { xml: string }),
  version: repeatable(157, {}, { version: uhyper }),
  listInterfaces: repeatable(
    284,
    { wanted: int, flags },
    { interfaces: array(struct({ name, mac: string })) },
  ),
  listDevices: repeatable(285, { wanted: int, flags }, { devices: array(struct({ name })) }),
  domainCapabilities: repeatable(
    342,
    { emulator: maybe, arch: maybe, machine: maybe, type: maybe, flags },
    { xml: string },
  ),
});

const DEVICE_FLAGS = { pci: 2, usb: 4 };

/** The drivers that list a host's devices are packages of their own, and each version fails in its own way. */
function withoutDriver(error: unknown): undefined {
  if (error instanceof LibvirtError) return undefined;
  throw error;
}

export const isSession = ({ location }: Host): boolean => location.key.session !== undefined;

export async function hasLibvirt(host: Host, major: number): Promise<boolean> {
  return (await host.call(calls.version, {})).version >= major * 1_000_000;
}

/** The values that a setting of a kind of device can have. */
export type Offers = (device: string, setting: string) => string[];

export async function deviceOffers(host: Host, platform: Platform): Promise<Offers> {
  const { xml } = await host.call(calls.domainCapabilities, { emulator: undefined, ...platform, flags: 0 });
  const capabilities = parseXml(xml);
  return (device, setting) =>
    findAll(capabilities, `devices/${device}/enum`)
      .filter(({ attributes }) => attributes.name === setting)
      .flatMap((values) => findAll(values, "value").map(textOf));
}

/** Nothing if the host cannot list them. */
export async function networkDevices(host: Host): Promise<string[] | undefined> {
  const list = await host.call(calls.listInterfaces, { wanted: 1, flags: 0 }).catch(withoutDriver);
  return list?.interfaces.map((one) => one.name).sort();
}

/** Each as a `<hostdev>` whose source has all that can name it. Nothing if the host cannot list them. */
export async function hostDevices(host: Host, type: "pci" | "usb"): Promise<XmlElement[] | undefined> {
  async function describe(device: { name: string }): Promise<XmlElement> {
    const { xml } = await host.call(calls.deviceXml, { name: device.name, flags: 0 });
    const found = find(parseXml(xml), "capability");
    const address = ["domain", "bus", "slot", "function", "device"].map(
      (key) => [key, textAt(found, key)] as const,
    );
    const ids = ["vendor", "product"].flatMap((key) => findAll(found, key));
    return element(
      "hostdev",
      { type },
      element("source", {}, element("address", Object.fromEntries(address)), ids),
    );
  }
  return host
    .call(calls.listDevices, { wanted: 1, flags: DEVICE_FLAGS[type] })
    .then(({ devices }) => Promise.all(devices.map(describe)))
    .catch(withoutDriver);
}

/** A network's forward mode, or `"openvswitch"` if its ports are that switch's. */
export async function forwardingOf(host: Host, network: string): Promise<string | undefined> {
  const found = await host.call(calls.networkByName, { name: network }).catch(ignoring("noNetwork"));
  const xml = found && parseXml((await host.call(calls.networkXml, { ...found, flags: 0 })).xml);
  const ports = [...findAll(xml, "virtualport"), ...findAll(xml, "portgroup/virtualport")];
  if (ports.some(({ attributes }) => attributes.type === "openvswitch")) return "openvswitch";
  return attributeAt(xml, "forward", "mode");
}
