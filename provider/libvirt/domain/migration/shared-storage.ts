/** Whether two hosts see the same storage. The same path on both is no proof, and neither is a file of one name. */
import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import pLimit from "p-limit";
import type { End } from "../../../lifecycle/definition";
import type { Host } from "../../host";
import { ignoring } from "../../rpc";
import { createEmpty, findPool, findVolume, type Pool, removeVolume } from "../../storage";
import { poolCalls } from "../../storage/api";
import { element, renderXml } from "../../xml";

const POOL_PREFIX = "pulumi-migration-";
const BUILD_ITS_FOLDER = 1;
const MIB = 2 ** 20;

export const newProbeName = (uuid: string): string =>
  `pulumi-probe-${uuid}-${randomBytes(4).toString("hex")}`;

/** Makes a volume on the target, and looks for it on the source. */
export async function isSameStorage(hosts: Record<End, Host>, pools: Record<End, Pool>, probe: string) {
  const { ref } = await createEmpty(hosts.target, {
    pool: pools.target,
    name: probe,
    format: "raw",
    sizeBytes: MIB,
  });
  const seen = await findVolume(hosts.source, pools.source, probe);
  await removeVolume(hosts.target, ref);
  return seen !== undefined;
}

async function withFolder<T>(host: Host, folder: string, use: (pool: Pool) => Promise<T>): Promise<T> {
  const name = POOL_PREFIX + folder.replaceAll(/[^\w.-]+/g, "_");
  const xml = element(
    "pool",
    { type: "dir" },
    element("name", {}, name),
    element("target", {}, element("path", {}, folder)),
  );
  const pool = await host.retryOnLostReply(async () => {
    const found = await findPool(host, folder);
    if (found) return found;
    const started = await host.call(poolCalls.startNew, { xml: renderXml(xml), flags: BUILD_ITS_FOLDER });
    return { ref: started.pool, name, type: "dir", folder: posix.resolve(folder), active: true, xml };
  });
  try {
    return await use(pool);
  } finally {
    if (pool.name === name)
      await host.forCleanup().call(poolCalls.stop, { pool: pool.ref }).catch(ignoring("noPool"));
  }
}

const oneAtATime = pLimit(1);

/** libvirt shows only the files in pools, so a folder of its own is a transient pool for as long as `use` takes. */
export function withFolderOnBoth<T>(
  hosts: Record<End, Host>,
  folder: string,
  use: (pools: Record<End, Pool>) => Promise<T>,
): Promise<T> {
  return oneAtATime(() =>
    withFolder(hosts.source, folder, (source) =>
      withFolder(hosts.target, folder, (target) => use({ source, target })),
    ),
  );
}
