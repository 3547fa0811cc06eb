/** An update is applied whole, or rolled back. */
import type { RecordingContext } from "../../lifecycle/definition";
import { messageOf } from "../../lifecycle/errors";
import type { Host } from "../host";
import { openPool } from "../storage";
import { Vm } from "./api";
import { activate, define, finish, newVolumes, type UndoLog, withDisposable } from "./apply";
import { deleteDisposableVolumes } from "./disks/volumes";
import { pathsOf } from "./disks/xml";
import { type Outputs, STORED } from "./fields";
import { applyLive } from "./hotplug";
import { settleWithoutJournal } from "./migration/settle";
import { makePlan, type Plan, type VmChange } from "./plan";
import { rename, start } from "./power";
import { restore, undoInterruptedRestore } from "./restore";
import { countAsUnavailable, joinRollout } from "./rollout";

/** Leaves the VM defined as it was, and running if it was. Disks that have grown stay so. */
async function rollBack(plan: Plan, { definition, live, stopped }: UndoLog): Promise<void> {
  if (!definition) return;
  const { info, seed, newName } = plan;
  const vm = plan.vm.forCleanup();
  if (newName !== undefined) await rename(vm, info.name);
  for (const action of stopped ? [] : live.toReversed()) await applyLive(vm, action, 0).catch(() => false);
  // A new disk that the guest will not release may have data by the time of the next run.
  const inUse = pathsOf((await vm.live()) ?? info.defined).filter((path) => path !== seed?.path);
  const volumes = newVolumes(plan);
  const unused = volumes.filter((path) => !inUse.includes(path));
  await vm.define(volumes.length > 0 ? withDisposable(definition, plan, unused) : definition);
  if (stopped) await start(vm);
  await deleteDisposableVolumes(vm);
}

export async function update(context: RecordingContext<Host, Outputs>, change: VmChange): Promise<Outputs> {
  joinRollout(context, change.inputs);
  const { id, name, outputs } = change.existing;
  await settleWithoutJournal(context.session, change.existing);
  const vm = new Vm(context.session, id, name);
  await undoInterruptedRestore(vm, change);
  const plan = await makePlan(vm, change, openPool);
  if (plan.running && !plan.info.live) countAsUnavailable(context, change.inputs);
  const undo: UndoLog = { live: [] };
  async function fail(error: unknown): Promise<never> {
    await rollBack(plan, undo).catch((cause: unknown) => {
      const message = `${messageOf(error)}\nPutting the VM back as it was failed too: ${messageOf(cause)}`;
      throw new Error(message, { cause });
    });
    throw error;
  }
  const defined = await define(plan, undo, outputs[STORED.minionKey]).catch(fail);
  const [rest, restored] = await restore(plan, defined, undo).catch(fail);
  await activate(rest, restored, undo).catch(fail);
  if (plan.seed && !plan.metadata.incomplete) context.record({ [STORED.hasUnrecordedSeed]: true });
  return finish(context, { ...plan, info: rest.info }, restored, outputs);
}
