import { createHash } from "node:crypto";
import type { CreateContext } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { listPools } from "../storage";
import { poolCalls } from "../storage/api";
import * as api from "./api";
import type { InputsWithDefaults, Outputs } from "./fields";
import { uuidFor } from "./mark";
import { outputsOf } from "./read";
import { startOrBuild } from "./start";
import { folderOf, poolXml } from "./xml";

async function refuseIfTaken(host: Host, id: string, inputs: InputsWithDefaults): Promise<void> {
  const others = (await listPools(host)).filter(({ ref }) => ref.uuid !== id);
  const sameName = others.find(({ name }) => name === inputs.name);
  if (sameName) throw new TakenError(`The name "${inputs.name}"`, sameName.ref.uuid);
  const sameStorage = others.find(({ folder }) => folder === folderOf(inputs));
  if (sameStorage) throw new TakenError(`The storage ${sameStorage.folder}`, sameStorage.name);
}

export async function create(
  context: CreateContext<Host, Outputs>,
  inputs: InputsWithDefaults,
): Promise<Outputs> {
  const { session: host, mark, notes } = context;
  const id = await context.createOnce(async () => {
    await refuseIfTaken(host, uuidFor(mark), inputs);
    return api.define(host, poolXml(uuidFor(mark), inputs));
  });
  if (inputs.source?.key !== undefined) await api.storeKey(host, id, inputs.source.key);
  const pool = await api.requirePool(host, id);
  // A resumed create may have other inputs, so the note says which storage was made. Its path may be secret.
  const storage = createHash("sha256")
    .update(id + folderOf(inputs))
    .digest("hex");
  let made = notes.madeStorage === storage;
  if (made) context.record({ __madeStorage: "begun" });
  await startOrBuild(host, pool, (building) => {
    made = building;
    context.record({ __madeStorage: building ? "begun" : undefined });
    return context.note("madeStorage", building ? storage : undefined);
  });
  context.record({ __madeStorage: made });
  await host.call(poolCalls.setAutostart, { pool: pool.ref, autostart: inputs.autostart });
  return outputsOf(pool, made);
}
