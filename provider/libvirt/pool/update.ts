import { isDeepStrictEqual } from "node:util";
import type { RecordingContext, Update } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import type { Pool } from "../storage";
import { poolCalls } from "../storage/api";
import { dropNamed, ensure } from "../xml";
import * as api from "./api";
import type { Inputs, Outputs, Source } from "./fields";
import { outputsOf } from "./read";
import { explainFailure, startOrBuild } from "./start";
import { hostElement, sourceOf } from "./xml";

/** Stopping an RBD pool touches no VM, and starting it again proves that Ceph takes the change. */
async function changeCephLogin(host: Host, pool: Pool, { hosts, key }: Source): Promise<void> {
  const xml = await api.definitionOf(host, pool);
  const { secretUuid, hosts: present } = sourceOf(xml);
  if (key !== undefined && secretUuid === undefined)
    throw new InputError(
      "source.key",
      "the pool names no secret by UUID. Leave it out, and use `virsh secret-set-value`.",
    );
  if (key !== undefined && secretUuid !== undefined) await api.storeKey(host, secretUuid, key);
  if (hosts && !isDeepStrictEqual(hosts, present)) {
    const source = ensure(xml, "source");
    dropNamed(source, "host");
    source.children.push(...hosts.map(hostElement));
    await api.define(host, xml);
  }
  await api.stop(host, pool);
}

export async function update(
  context: RecordingContext<Host, Outputs>,
  { existing, inputs, changed, repair }: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const { session: host } = context;
  const pool = await api.requirePool(host, existing.id);
  const { source, autostart } = inputs;
  if (pool.type === "rbd" && source && (changed.has("source") || repair))
    await changeCephLogin(host, pool, source);
  let made = existing.outputs.__madeStorage;
  if (typeof made !== "boolean" && !existing.imported) {
    // Only a failed create is finished so. Later, missing storage is a disk that is not mounted, and no new one is wanted.
    await startOrBuild(host, pool, (building) =>
      context.record({ __madeStorage: (made = building ? "begun" : undefined) }),
    );
    made = made === "begun";
    context.record({ __madeStorage: made });
  } else if (pool.active || !existing.imported) {
    await api.start(host, pool).catch(explainFailure(pool));
  }
  if (autostart !== undefined) await host.call(poolCalls.setAutostart, { pool: pool.ref, autostart });
  return outputsOf(await api.requirePool(host, existing.id), made);
}
