import type { Host } from "../host";
import {
  action,
  ignoring,
  isLibvirtError,
  type NetworkRef,
  networkRef,
  procedures,
  repeatable,
  xdr,
} from "../rpc";
import { daemonCalls } from "../transport/open";
import { parseXml, renderXml, type XmlElement } from "../xml";

const { array, bool, int, string, uint, uuid } = xdr;
const network = networkRef;

export const calls = procedures("network", {
  start: action(39, { network }),
  define: repeatable(41, { xml: string }, { network }),
  stop: repeatable(42, { network }),
  xml: repeatable(43, { network, flags: uint }, { xml: string }),
  autostart: repeatable(44, { network }, { autostart: bool }),
  lookupByName: repeatable(46, { name: string }, { network }),
  lookupByUuid: repeatable(47, { uuid }, { network }),
  setAutostart: repeatable(48, { network, autostart: bool }),
  undefine: repeatable(49, { network }),
  isActive: repeatable(152, { network }, { active: bool }),
  list: repeatable(283, { wanted: int, flags: uint }, { networks: array(network) }),
  update: action(291, { network, command: uint, section: uint, parent: int, xml: string, flags: uint }),
});

const [CURRENT, AS_DEFINED] = [0, 1];
const LISTS = { all: 0, stopped: 1, active: 2 };
const COMMANDS = { delete: 2, add: 3 };
const SECTIONS = { host: 4, range: 5 };
const LIVE = 1;
/** A daemon without it, before libvirt 7.2, reads the command as the section and the section as the command. */
const UPDATE_IN_ORDER_FEATURE = 16;

export interface Network {
  ref: NetworkRef;
  autostart: boolean;
  /** What it will be at its next start. */
  defined: XmlElement;
  /** Absent while it is stopped. */
  live?: XmlElement;
}

async function xmlOf(host: Host, ref: NetworkRef, flags: number): Promise<XmlElement> {
  return parseXml((await host.call(calls.xml, { network: ref, flags })).xml);
}

export async function networkNamed(host: Host, name: string): Promise<NetworkRef | undefined> {
  return (await host.call(calls.lookupByName, { name }).catch(ignoring("noNetwork")))?.network;
}

export async function readNetwork(host: Host, id: string): Promise<Network | undefined> {
  const read = async () => {
    const ref = (await host.call(calls.lookupByUuid, { uuid: id })).network;
    const [{ active }, { autostart }, defined, live] = await Promise.all([
      host.call(calls.isActive, { network: ref }),
      host.call(calls.autostart, { network: ref }),
      xmlOf(host, ref, AS_DEFINED),
      xmlOf(host, ref, CURRENT),
    ]);
    return { ref, autostart, defined, live: active ? live : undefined };
  };
  return read().catch(ignoring("noNetwork"));
}

export async function requireNetwork(host: Host, id: string): Promise<Network> {
  const found = await readNetwork(host, id);
  if (found) return found;
  throw new Error(`The network ${id} no longer exists. Run \`pulumi refresh\`, then \`pulumi up\`.`);
}

export async function listNetworkRefs(host: Host, which: keyof typeof LISTS): Promise<NetworkRef[]> {
  return (await host.call(calls.list, { wanted: 1, flags: LISTS[which] })).networks;
}

export async function listNetworks(
  host: Host,
  which: "all" | "active",
): Promise<{ ref: NetworkRef; xml: XmlElement }[]> {
  const networks = await listNetworkRefs(host, which);
  const described = await Promise.all(
    networks.map(async (ref) => {
      const xml = await xmlOf(host, ref, CURRENT).catch(ignoring("noNetwork"));
      return xml ? [{ ref, xml }] : [];
    }),
  );
  return described.flat();
}

export async function define(host: Host, root: XmlElement): Promise<NetworkRef> {
  return (await host.call(calls.define, { xml: renderXml(root) })).network;
}

export async function setAutostart(host: Host, ref: NetworkRef, autostart: boolean): Promise<void> {
  await host.call(calls.setAutostart, { network: ref, autostart });
}

const isActive = async (host: Host, ref: NetworkRef) =>
  (await host.call(calls.isActive, { network: ref })).active;

export function start(host: Host, ref: NetworkRef): Promise<void> {
  return host.retryOnLostReply(async () => {
    if (await isActive(host, ref)) return;
    await host.call(calls.start, { network: ref }).catch(async (error: unknown) => {
      // Another VM that needs it may have started it meanwhile.
      if (!isLibvirtError(error, "operationInvalid") || !(await isActive(host, ref))) throw error;
    });
  });
}

export async function stop(host: Host, ref: NetworkRef): Promise<void> {
  await host.call(calls.stop, { network: ref }).catch(async (error: unknown) => {
    if (!isLibvirtError(error, "operationInvalid") || (await isActive(host, ref))) throw error;
  });
}

export async function remove(host: Host, ref: NetworkRef): Promise<void> {
  // A network that was never defined is gone once it stops.
  await stop(host, ref)
    .then(() => host.call(calls.undefine, { network: ref }))
    .catch(ignoring("noNetwork"));
}

export interface DhcpChange {
  command: keyof typeof COMMANDS;
  section: keyof typeof SECTIONS;
  /** Among the network's `<ip>` elements. */
  ipIndex: number;
  entry: XmlElement;
}

/** Changes a running network's DHCP range and leases, and cuts off no VM. */
export function updateLive(
  host: Host,
  ref: NetworkRef,
  changesTo: (live: XmlElement) => DhcpChange[],
): Promise<void> {
  return host.retryOnLostReply(async () => {
    const changes = changesTo(await xmlOf(host, ref, CURRENT));
    if (changes.length === 0) return;
    const { supported } = await host.call(daemonCalls.supports, { feature: UPDATE_IN_ORDER_FEATURE });
    for (const { ipIndex: parent, entry, ...change } of changes) {
      let [command, section] = [COMMANDS[change.command], SECTIONS[change.section]];
      if (!supported) [command, section] = [section, command];
      await host.call(calls.update, {
        network: ref,
        command,
        section,
        parent,
        xml: renderXml(entry),
        flags: LIVE,
      });
    }
  });
}
