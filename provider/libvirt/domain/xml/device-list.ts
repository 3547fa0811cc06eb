/** Inputs that list devices. Only those that the program lists, or used to, are ours. */
import type { XmlElement } from "../../xml";
import type { Inputs } from "../fields";
import { plug, unplug } from "../hotplug";
import { addDevice, devicesOf, dropDevices } from "./devices";
import type { Desired, XmlMapping } from "./mapping";

type ListInput = "hostDevices" | "sharedFolders";
type Item<K extends ListInput> = NonNullable<Inputs[K]>[number];

interface DeviceList<T> {
  /** The name of their elements. */
  kind: string;
  /** Whether this is the item's device, whatever its settings. */
  isFor(device: XmlElement, item: T): boolean;
  /** `item` itself if the device agrees with it, and otherwise what the device has. */
  observe(device: XmlElement, item: T, imported: boolean): T;
  /** @param old The device that it takes the place of. */
  create(item: T, imported: boolean, old?: XmlElement): XmlElement;
  /** Gives the VM what its devices of this kind need. */
  prepare(domain: XmlElement, desired: Desired): void;
  /** Whether the running VM has what the device needs. */
  isPluggable(live: XmlElement, device: XmlElement): boolean;
}

export function deviceList<K extends ListInput>(input: K, list: DeviceList<Item<K>>): XmlMapping {
  const itemsOf = (inputs: Inputs): Item<K>[] => inputs[input] ?? [];
  const deviceFor = (domain: XmlElement, item: Item<K>) =>
    devicesOf(domain, list.kind).find((device) => list.isFor(device, item));

  /** The items that the domain lacks or has otherwise, and the devices that have to go. */
  function differences(domain: XmlElement, { inputs, imported, former = [] }: Desired) {
    const items = itemsOf(inputs);
    const agreeing = items.map((item) =>
      [deviceFor(domain, item)].find((device) => device && list.observe(device, item, imported) === item),
    );
    const ours = new Set(
      [inputs, ...former].flatMap(itemsOf).flatMap((item) => deviceFor(domain, item) ?? []),
    );
    return {
      coming: items.filter((_item, index) => !agreeing[index]),
      leaving: [...ours].filter((device) => !agreeing.includes(device)),
    };
  }

  return {
    sharedWithExtraXml: true,
    read: (domain, { inputs, imported }) => ({
      [input]: itemsOf(inputs).flatMap((item) => {
        const device = deviceFor(domain, item);
        return device ? [list.observe(device, item, imported)] : [];
      }),
    }),
    matches: (domain, desired) => Object.values(differences(domain, desired)).flat().length === 0,
    write(domain, desired) {
      const { coming, leaving } = differences(domain, desired);
      const devices = coming.map((item) => list.create(item, desired.imported, deviceFor(domain, item)));
      dropDevices(domain, leaving);
      for (const device of devices) addDevice(domain, device);
      list.prepare(domain, desired);
    },
    hotplug(live, defined, desired) {
      const { coming, leaving } = differences(live, desired);
      const devices = coming.flatMap((item) => deviceFor(defined, item) ?? []);
      if (![...leaving, ...devices].every((device) => list.isPluggable(live, device))) return undefined;
      const items = [desired.inputs, ...(desired.former ?? [])].flatMap(itemsOf);
      const sameAs = (device: XmlElement) => (other: XmlElement) =>
        items.some((item) => list.isFor(device, item) && list.isFor(other, item));
      return [
        ...leaving.map((device) => unplug(device, sameAs(device))),
        ...devices.map((device) => plug(device, sameAs(device))),
      ];
    },
  };
}
