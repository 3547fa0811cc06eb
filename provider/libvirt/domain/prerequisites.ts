/** The networks and pools that have to be running before a VM can. They are started, and never stopped or deleted. */
import { posix } from "node:path";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import * as networks from "../network/api";
import { LibvirtError } from "../rpc";
import { checkPool, listPools, openPool, type PoolFinder } from "../storage";
import { findAll, type XmlElement } from "../xml";
import { pathsOf } from "./disks/xml";

const networksOf = (domain: XmlElement): string[] =>
  findAll(domain, "devices/interface/source").flatMap(({ attributes }) => attributes.network ?? []);

async function stoppedAmong(host: Host, names: (string | undefined)[]) {
  if (names.every((name) => name === undefined)) return [];
  return (await networks.listNetworkRefs(host, "stopped")).filter(({ name }) => names.includes(name));
}

export async function warnOfStoppedNetworks(host: Host, names: (string | undefined)[] = []): Promise<void> {
  for (const network of await stoppedAmong(host, names)) {
    const { autostart } = await host.call(networks.calls.autostart, { network });
    const advice = ` To have it start with the host too, run \`virsh net-autostart ${network.name}\`.`;
    host.operation.warn(
      `The network "${network.name}" is stopped, and will be started.${autostart ? "" : advice}`,
    );
  }
}

async function startNetworks(host: Host, domain: XmlElement): Promise<void> {
  for (const network of await stoppedAmong(host, networksOf(domain))) {
    host.operation.progress(`starting the network ${network.name}`);
    await networks.start(host, network).catch((cause: unknown) => {
      if (!(cause instanceof LibvirtError)) throw cause;
      const problem = `the network "${network.name}" is stopped, and cannot be started: ${cause.reason}`;
      throw new InputError("nics", problem, { cause });
    });
  }
}

/** A file in a plain folder can be opened while its pool is stopped, unless the disk names it by that pool. */
async function findPoolsOf(host: Host, domain: XmlElement, findPool: PoolFinder): Promise<void> {
  const named = findAll(domain, "devices/disk/source").map(({ attributes }) => attributes.pool);
  const folders = pathsOf(domain).map((path) => posix.dirname(path));
  for (const { name, type, folder = "" } of await listPools(host, "stopped")) {
    if (named.includes(name) || (type !== "dir" && folders.includes(folder)))
      await findPool(host, name, "disks", "read");
  }
}

export async function warnOfPrerequisites(host: Host, domain: XmlElement): Promise<void> {
  await warnOfStoppedNetworks(host, networksOf(domain));
  await findPoolsOf(host, domain, checkPool);
}

export async function startPrerequisites(host: Host, domain: XmlElement): Promise<void> {
  await Promise.all([startNetworks(host, domain), findPoolsOf(host, domain, openPool)]);
}
