/** The devices that a VM has one of, or none. */
import { isDeepStrictEqual } from "node:util";
import {
  attributeAt,
  dropNamed,
  element,
  find,
  put,
  setAttributes,
  textAt,
  type XmlElement,
} from "../../xml";
import type { InputName, Inputs } from "../fields";
import { plug, unplug } from "../hotplug";
import { addDevice, devicesOf, dropDevices } from "./devices";
import type { Desired, XmlMapping } from "./mapping";

type Settings<K extends InputName> = Exclude<Inputs[K], boolean | undefined>;

interface OptionalDevice<T> {
  /** The first is the device. They all go when the input is `false` or absent. */
  find(domain: XmlElement): XmlElement[];
  create(): XmlElement;
  /** With no key for what is not set. */
  read?(device: XmlElement): T;
  /** @param inherited What the device has now, if the VM was imported. */
  withDefaults?(given: T, inherited: T | undefined, domain: XmlElement): T;
  write?(device: XmlElement, settings: T, domain: XmlElement): void;
}

/** The mapping of an input that is `false` for no device, `true` for one with every default, or its settings. */
export function optionalDevice<K extends InputName>(
  input: K,
  device: OptionalDevice<Settings<K>>,
): XmlMapping {
  const none = {} as Settings<K>;
  function actualIn(domain: XmlElement) {
    const [found] = device.find(domain);
    return found && (device.read?.(found) ?? none);
  }
  function desiredIn(domain: XmlElement, { inputs, imported }: Desired) {
    const given = (inputs[input] === true ? none : inputs[input] || undefined) as Settings<K> | undefined;
    return given && (device.withDefaults?.(given, imported ? actualIn(domain) : undefined, domain) ?? given);
  }
  return {
    read(domain) {
      const actual = actualIn(domain) ?? false;
      return { [input]: isDeepStrictEqual(actual, none) || actual };
    },
    matches: (domain, desired) => isDeepStrictEqual(actualIn(domain), desiredIn(domain, desired)),
    write(domain, desired) {
      const settings = desiredIn(domain, desired);
      if (!settings) return dropDevices(domain, device.find(domain));
      const target = device.find(domain)[0] ?? addDevice(domain, device.create());
      device.write?.(target, settings, domain);
    },
  };
}

function rngDefaults({ model = "random", backend = "/dev/urandom", rate }: Settings<"rng">): Settings<"rng"> {
  return {
    model,
    ...(model === "random" && { backend }),
    ...(rate && { rate: { periodMs: 1000, ...rate } }),
  };
}

export const rngXml: XmlMapping = {
  ...optionalDevice("rng", {
    find: (domain) => devicesOf(domain, "rng"),
    create: () => element("rng", { model: "virtio" }),
    read(device) {
      const { bytes, period = 1000 } = find(device, "rate")?.attributes ?? {};
      return rngDefaults({
        model: attributeAt(device, "backend", "model") as Settings<"rng">["model"],
        backend: textAt(device, "backend") || "/dev/random",
        rate: bytes === undefined ? undefined : { bytes: Number(bytes), periodMs: Number(period) },
      });
    },
    withDefaults: rngDefaults,
    write(device, { model, backend, rate }) {
      put(device, element("backend", { model }, backend));
      if (rate) put(device, element("rate", { bytes: rate.bytes, period: rate.periodMs }));
      else dropNamed(device, "rate");
    },
  }),
  hotplug(live, defined) {
    const [[before], [after]] = [devicesOf(live, "rng"), devicesOf(defined, "rng")];
    return [...(before ? [unplug(before)] : []), ...(after ? [plug(after)] : [])];
  },
};

const LOOPBACK = "127.0.0.1";

const vncDevice = optionalDevice("vnc", {
  find: (domain) => devicesOf(domain, "graphics").filter(({ attributes }) => attributes.type === "vnc"),
  create: () => element("graphics", { type: "vnc" }),
  read(device) {
    const { autoport, port = "-1", passwd, listen } = device.attributes;
    return {
      listen: attributeAt(device, "listen", "address") ?? listen ?? LOOPBACK,
      ...(autoport !== "yes" && Number(port) > 0 && { port: Number(port) }),
      ...(passwd !== undefined && { password: passwd }),
    };
  },
  withDefaults: (given, inherited) => ({ listen: LOOPBACK, ...inherited, ...given }),
  write(device, { listen, port, password }) {
    const autoport = port === undefined ? "yes" : "no";
    setAttributes(device, { port: port ?? -1, autoport, listen, passwd: password, socket: undefined });
    put(device, element("listen", { type: "address", address: listen }));
  },
});

const passwordOf = ({ vnc }: Inputs) => (typeof vnc === "object" ? vnc.password : undefined);

export const vncXml: XmlMapping = {
  ...vncDevice,
  /** Someone else's password stays out of state, which encrypts this field only if the program has one in it. */
  read(domain, desired) {
    const actual = vncDevice.read(domain, desired);
    const isKnown = [undefined, passwordOf(desired.inputs)].includes(passwordOf(actual));
    return isKnown ? actual : { vnc: { ...(actual.vnc as object), password: "[secret]" } };
  },
};

export const consoleXml = optionalDevice("console", {
  find: (domain) => [...devicesOf(domain, "serial"), ...devicesOf(domain, "console")],
  create: () => element("serial", { type: "pty" }),
  read: (device) => (find(device, "log") ? { logPath: attributeAt(device, "log", "file") } : {}),
  withDefaults: (given, inherited) => ({ ...inherited, ...given }),
  write(device, { logPath }, domain) {
    // libvirt lists the first serial port a second time, as a console, and makes that copy again.
    const isCopy = (other: XmlElement) =>
      other !== device && attributeAt(other, "target", "type") === "serial";
    dropDevices(domain, devicesOf(domain, "console").filter(isCopy));
    if (logPath === undefined) dropNamed(device, "log");
    else put(device, element("log", { file: logPath, append: "on" }));
  },
});

const AGENT_CHANNEL = "org.qemu.guest_agent.0";

export const agentChannels = (domain: XmlElement): XmlElement[] =>
  devicesOf(domain, "channel").filter((channel) => attributeAt(channel, "target", "name") === AGENT_CHANNEL);

export const guestAgentXml = optionalDevice("guestAgent", {
  find: agentChannels,
  create: () =>
    element("channel", { type: "unix" }, element("target", { type: "virtio", name: AGENT_CHANNEL })),
});
