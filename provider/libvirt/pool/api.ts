import type { Host } from "../host";
import { ignoring, isLibvirtError, procedures, repeatable, xdr } from "../rpc";
import { poolCalls } from "../storage/api";
import { describePool, type Pool } from "../storage/pools";
import { element, findAll, parseXml, renderXml, type XmlElement } from "../xml";

const { int, opaque, string, struct, uint, uuid } = xdr;
const secret = struct({ uuid, usageType: int, usage: string });

const secretCalls = procedures("secret", {
  lookupByUuid: repeatable(141, { uuid }, { secret }),
  define: repeatable(142, { xml: string, flags: uint }, { secret }),
  setValue: repeatable(144, { secret, value: opaque, flags: uint }),
  undefine: repeatable(146, { secret }),
});

const AS_DEFINED = 1;
const NO_OVERWRITE = 4;

export async function poolWithId(host: Host, id: string): Promise<Pool | undefined> {
  const found = await host.call(poolCalls.lookupByUuid, { uuid: id }).catch(ignoring("noPool"));
  return found && describePool(host, found.pool);
}

export async function requirePool(host: Host, id: string): Promise<Pool> {
  const pool = await poolWithId(host, id);
  if (pool) return pool;
  throw new Error(`The pool ${id} no longer exists. Run \`pulumi refresh\`, then \`pulumi up\`.`);
}

/** What it will be at its next start. */
export async function definitionOf(host: Host, { ref }: Pool): Promise<XmlElement> {
  return parseXml((await host.call(poolCalls.xml, { pool: ref, flags: AS_DEFINED })).xml);
}

export async function define(host: Host, xml: XmlElement): Promise<string> {
  return (await host.call(poolCalls.define, { xml: renderXml(xml), flags: 0 })).pool.uuid;
}

/** The types that the daemon has no driver for. One before libvirt 5.2 does not say. */
export async function unsupportedTypes(host: Host): Promise<(string | undefined)[]> {
  const reply = await host.call(poolCalls.capabilities, { flags: 0 }).catch(ignoring("noSupport", "rpc"));
  const pools = reply ? findAll(parseXml(reply.xml), "pool") : [];
  return pools.flatMap(({ attributes }) => (attributes.supported === "no" ? attributes.type : []));
}

const isActive = async (host: Host, { ref }: Pool) =>
  (await host.call(poolCalls.isActive, { pool: ref })).active;

export function start(host: Host, pool: Pool): Promise<void> {
  return host.retryOnLostReply(async () => {
    if (!(await isActive(host, pool))) await host.call(poolCalls.start, { pool: pool.ref, flags: 0 });
  });
}

export async function stop(host: Host, pool: Pool): Promise<void> {
  await host.call(poolCalls.stop, { pool: pool.ref }).catch(async (error: unknown) => {
    if (!isLibvirtError(error, "operationInvalid") || (await isActive(host, pool))) throw error;
  });
}

/** Makes its folder, volume group or zpool. LVM's back end and `zpool create` refuse a device that is not blank. */
export async function build(host: Host, { ref, type }: Pool): Promise<void> {
  await host.call(poolCalls.build, { pool: ref, flags: type === "logical" ? NO_OVERWRITE : 0 });
}

export async function findSecret(host: Host, id: string) {
  return (await host.call(secretCalls.lookupByUuid, { uuid: id }).catch(ignoring("noSecret")))?.secret;
}

/** A secret that is defined here is private: libvirt gives its value to no client. */
export async function storeKey(host: Host, id: string, key: string): Promise<void> {
  const xml = element(
    "secret",
    { ephemeral: "no", private: "yes" },
    element("uuid", {}, id),
    element("usage", { type: "ceph" }, element("name", {}, `pulumi-pool-${id}`)),
  );
  const secret =
    (await findSecret(host, id)) ??
    (await host.call(secretCalls.define, { xml: renderXml(xml), flags: 0 })).secret;
  await host.call(secretCalls.setValue, { secret, value: Buffer.from(key.trim(), "base64"), flags: 0 });
}

export async function removeSecret(host: Host, id: string): Promise<void> {
  const secret = await findSecret(host, id);
  if (secret) await host.call(secretCalls.undefine, { secret }).catch(ignoring("noSecret"));
}
