import { provider } from "../../../provider/libvirt/domain";
import { calls } from "../../../provider/libvirt/domain/api";
import { busOf, defaultBus, isCdrom, targetOf } from "../../../provider/libvirt/domain/disks/xml";
import { fields } from "../../../provider/libvirt/domain/fields";
import { observeNics } from "../../../provider/libvirt/domain/nics";
import { allDevices, devicesOf, macOf, pathOf } from "../../../provider/libvirt/domain/xml/devices";
import { agentChannels } from "../../../provider/libvirt/domain/xml/peripherals";
import type { Host } from "../../../provider/libvirt/host";
import { ignoring } from "../../../provider/libvirt/rpc";
import { elementsIn, type XmlElement } from "../../../provider/libvirt/xml";
import { CannotAdopt, type Description, type Kind, Reference } from "../kind";
import { type DefinedVm, definedVms } from "./definitions";
import { settingsOf } from "./vm-settings";

/** What inputs express, and what every VM has. */
const ELEMENTS = new Set(
  (
    "name uuid metadata memory currentMemory vcpu resource os features cpu clock pm on_poweroff on_reboot on_crash " +
    "devices emulator controller input audio video memballoon disk interface serial console rng"
  ).split(" "),
);

function disksOf(domain: XmlElement, unmanaged: string[]) {
  const paths = new Set<string>();
  return devicesOf(domain, "disk").flatMap((device) => {
    const path = pathOf(device);
    const bus = busOf(device);
    if (path === undefined || paths.has(path) || !fields.disks.schema.safeParse([{ bus }]).success) {
      unmanaged.push(`the ${device.attributes.device} ${targetOf(device)}`);
      return [];
    }
    paths.add(path);
    const volume = new Reference(path, "volume", path, "path");
    return { volume, bus: bus === defaultBus({ cdrom: isCdrom(device) }) ? undefined : bus };
  });
}

function nicsOf(domain: XmlElement, unmanaged: string[]) {
  return observeNics(domain, [], devicesOf(domain, "interface").map(macOf), true).flatMap((nic) => {
    const { network, bridge, mac, model, ...rest } = nic;
    if (network === undefined && bridge === undefined && !("direct" in nic)) {
      unmanaged.push(`the interface ${mac}`);
      return [];
    }
    const reference = network && new Reference(network, "network", network, "name");
    return { network: reference, bridge, ...rest, mac, model: model === "virtio" ? undefined : model };
  });
}

function otherElements(domain: XmlElement): string[] {
  const agents = agentChannels(domain);
  const others = [...elementsIn(domain), ...allDevices(domain)].filter(
    (one) =>
      !ELEMENTS.has(one.name) &&
      !agents.includes(one) &&
      one.attributes.type !== "vnc" &&
      one.attributes.model !== "itco",
  );
  return [
    ...new Set(others.map(({ name, attributes: { type } }) => `<${name}${type ? ` type="${type}"` : ""}>`)),
  ];
}

async function describe({ vm, defined, metadata }: DefinedVm): Promise<Description> {
  const asked = [vm.state(), vm.call(calls.autostart, {}), vm.call(calls.isPersistent, {})] as const;
  const answers = await Promise.all(asked).catch(ignoring("noDomain"));
  if (!answers) throw new CannotAdopt("it has just been deleted");
  const [state, { autostart }, { persistent }] = answers;
  if (!persistent) throw new CannotAdopt("it is transient, and goes when it stops");
  if (metadata?.incomplete) throw new CannotAdopt("its disks were never made");

  const { inputs: settings, unmanaged } = settingsOf(defined, vm.host.capabilities);
  if (state !== "running" && state !== "shutoff") unmanaged.push(`its state, which is ${state}`);
  const inputs = {
    name: vm.ref.name,
    ...settings,
    // The metadata of a VM that this package made says which disks are its own.
    disks: metadata ? undefined : disksOf(defined, unmanaged),
    nics: nicsOf(defined, unmanaged),
    running: state !== "shutoff",
    autostart,
  };
  return { inputs, unmanaged: [...unmanaged, ...otherElements(defined)] };
}

export const vms: Kind<Host> = {
  name: "vm",
  className: "LibvirtDomain",
  definition: provider.definition,
  reachedBy: "uri",
  isExact: true,
  async list({ session: host }) {
    return (await definedVms(host)).map((one) => ({
      id: one.vm.uuid,
      name: one.vm.ref.name,
      marked: one.metadata !== undefined,
      describe: () => describe(one),
    }));
  },
};
