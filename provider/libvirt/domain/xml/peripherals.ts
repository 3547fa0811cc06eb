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
import type { Inputs } from "../fields";
import { addDevice, devicesOf, dropDevices } from "./devices";
import { plug, unplug, type XmlMapping } from "./mapping";

type Settings<K extends keyof Inputs> = Exclude<Inputs[K], boolean | undefined>;

/** `true` stands for every default. */
function settingsOf<T extends object>(value: T | boolean | undefined): Partial<T> | undefined {
  return value === true ? {} : value || undefined;
}

const rngOf = (domain: XmlElement) => devicesOf(domain, "rng")[0];

function fullRng({ model = "random", backend = "/dev/urandom", rate }: Settings<"rng">): Settings<"rng"> {
  return {
    model,
    ...(model === "random" && { backend }),
    ...(rate && { rate: { periodMs: 1000, ...rate } }),
  };
}

function readRng(device: XmlElement | undefined): Settings<"rng"> | false {
  const { bytes, period = 1000 } = find(device, "rate")?.attributes ?? {};
  if (!device) return false;
  return fullRng({
    model: attributeAt(device, "backend", "model") as Settings<"rng">["model"],
    backend: textAt(device, "backend") || "/dev/random",
    rate: bytes === undefined ? undefined : { bytes: Number(bytes), periodMs: Number(period) },
  });
}

export const rngXml: XmlMapping = {
  matches(domain, { inputs }) {
    const wanted = settingsOf(inputs.rng);
    return isDeepStrictEqual(readRng(rngOf(domain)), wanted ? fullRng(wanted) : false);
  },
  read: (domain) => ({ rng: readRng(rngOf(domain)) }),
  write(domain, { inputs }) {
    const wanted = settingsOf(inputs.rng);
    if (!wanted) return dropDevices(domain, devicesOf(domain, "rng"));
    const { model, backend, rate } = fullRng(wanted);
    const device = rngOf(domain) ?? addDevice(domain, element("rng", { model: "virtio" }));
    put(device, element("backend", { model }, backend));
    if (rate) put(device, element("rate", { bytes: rate.bytes, period: rate.periodMs }));
    else dropNamed(device, "rate");
  },
  hotplug(live, defined) {
    const [before, after] = [rngOf(live), rngOf(defined)];
    return [...(before ? [unplug(before)] : []), ...(after ? [plug(after)] : [])];
  },
  rarelyRestarts: true,
};

const LOOPBACK = "127.0.0.1";

const vncOf = (domain: XmlElement) =>
  devicesOf(domain, "graphics").find(({ attributes }) => attributes.type === "vnc");

function readVnc(device: XmlElement | undefined): Settings<"vnc"> | false {
  if (!device) return false;
  const { autoport, port = "-1", passwd, listen } = device.attributes;
  return {
    listen: attributeAt(device, "listen", "address") ?? listen ?? LOOPBACK,
    ...(autoport !== "yes" && Number(port) > 0 && { port: Number(port) }),
    ...(passwd !== undefined && { password: passwd }),
  };
}

export const vncXml: XmlMapping = {
  matches(domain, { inputs, imported }) {
    const [actual, wanted] = [readVnc(vncOf(domain)), settingsOf(inputs.vnc)];
    if (!actual || !wanted) return !actual && !wanted;
    return isDeepStrictEqual(actual, { ...(imported ? actual : { listen: LOOPBACK }), ...wanted });
  },
  read(domain, { inputs }) {
    const actual = readVnc(vncOf(domain));
    // Someone else's password stays out of state, which encrypts this field only if the program has one in it.
    const hidden =
      actual && actual.password !== undefined && actual.password !== settingsOf(inputs.vnc)?.password;
    return { vnc: hidden ? { ...actual, password: "[secret]" } : actual };
  },
  write(domain, { inputs, imported }) {
    const wanted = settingsOf(inputs.vnc);
    if (!wanted) return dropDevices(domain, [vncOf(domain)]);
    const { listen = LOOPBACK, port, password } = { ...(imported && readVnc(vncOf(domain))), ...wanted };
    const device = vncOf(domain) ?? addDevice(domain, element("graphics", { type: "vnc" }));
    const autoport = port === undefined ? "yes" : "no";
    setAttributes(device, { port: port ?? -1, autoport, listen, passwd: password, socket: undefined });
    put(device, element("listen", { type: "address", address: listen }));
  },
};

const serialOf = (domain: XmlElement): XmlElement | undefined =>
  devicesOf(domain, "serial")[0] ?? devicesOf(domain, "console")[0];

function readConsole(domain: XmlElement): NonNullable<Inputs["console"]> {
  const logPath = attributeAt(serialOf(domain), "log", "file");
  return logPath === undefined ? serialOf(domain) !== undefined : { logPath };
}

export const consoleXml: XmlMapping = {
  matches(domain, { inputs, imported }) {
    const [actual, wanted] = [settingsOf(readConsole(domain)), settingsOf(inputs.console)];
    if (!actual || !wanted) return !actual && !wanted;
    return actual.logPath === (wanted.logPath ?? (imported ? actual.logPath : undefined));
  },
  read: (domain) => ({ console: readConsole(domain) }),
  write(domain, { inputs }) {
    const wanted = settingsOf(inputs.console);
    if (!wanted)
      return dropDevices(domain, [...devicesOf(domain, "serial"), ...devicesOf(domain, "console")]);
    const device = serialOf(domain) ?? addDevice(domain, element("serial", { type: "pty" }));
    // libvirt lists the first serial port a second time, as a console, and makes that copy again.
    const isCopy = (other: XmlElement) =>
      other !== device && attributeAt(other, "target", "type") === "serial";
    dropDevices(domain, devicesOf(domain, "console").filter(isCopy));
    if (wanted.logPath === undefined) dropNamed(device, "log");
    else put(device, element("log", { file: wanted.logPath, append: "on" }));
  },
};

const AGENT_CHANNEL = "org.qemu.guest_agent.0";

export const agentChannelOf = (domain: XmlElement): XmlElement | undefined =>
  devicesOf(domain, "channel").find((channel) => attributeAt(channel, "target", "name") === AGENT_CHANNEL);

export const guestAgentXml: XmlMapping = {
  read: (domain) => ({ guestAgent: agentChannelOf(domain) !== undefined }),
  write(domain, { inputs }) {
    if (!inputs.guestAgent) return dropDevices(domain, [agentChannelOf(domain)]);
    addDevice(
      domain,
      element("channel", { type: "unix" }, element("target", { type: "virtio", name: AGENT_CHANNEL })),
    );
  },
};
