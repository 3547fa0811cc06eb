/** The second half of a move, and its undoing. Every step can be repeated, and the records go last. */
import { posix } from "node:path";
import type { End, Ends } from "../../../lifecycle/definition";
import { done, pending, waitFor } from "../../../lifecycle/wait";
import type { Host } from "../../host";
import { ignoring } from "../../rpc";
import { diskTypeOf, findPool, findVolume, lookUpVolume, removeVolume, sizeOf } from "../../storage";
import { refreshPool } from "../../storage/pools";
import type { XmlElement } from "../../xml";
import { calls, Vm } from "../api";
import { deleteOwnVolumes } from "../disks/volumes";
import { type ExistingVm, STORED } from "../fields";
import { metadataOf, ownVolumes } from "../metadata";
import { stop } from "../power";
import { hostCalls, migrationCalls } from "./api";
import { type MoveRecord, readRecord, withRecord } from "./record";
import { withFolderOnBoth } from "./shared-storage";
import { type Found, holderOf, NOT_IN_JOURNAL } from "./status";
import { placeholder, placesByName, withNewPaths } from "./xml";

const [NVRAM, KEEP_NVRAM] = [4, 8];
const NO_JOB = 0;

interface Side extends Found {
  vm: Vm;
  defined?: XmlElement;
}

async function lookAt(host: Host, { id, name }: ExistingVm): Promise<Side> {
  const vm = new Vm(host, id, name);
  const [state, defined] = (await Promise.all([vm.state(), vm.defined()]).catch(ignoring("noDomain"))) ?? [];
  return { vm, location: host.location, state, defined, record: readRecord(defined) };
}

async function lookAtBoth(ends: Ends<Host>, existing: ExistingVm): Promise<Ends<Side>> {
  const look = async (end: Host | Error) => (end instanceof Error ? end : lookAt(end, existing));
  const [source, target] = await Promise.all([look(ends.source), look(ends.target)]);
  return { source, target };
}

export const locate = async (ends: Ends<Host>, existing: ExistingVm): Promise<End> =>
  holderOf(existing.name, await lookAtBoth(ends, existing));

/** Each copy is there, and libvirt reads it as a disk of at least the original's size. */
export async function requireWhole(host: Host, { volumes }: MoveRecord): Promise<void> {
  for (const { path, format = "raw", sizeBytes = 0 } of volumes) {
    let copy = await lookUpVolume(host, path);
    const isWhole = () =>
      copy !== undefined && (format === "raw" || copy.format === format) && sizeOf(copy, format) >= sizeBytes;
    // libvirt reads an uploaded file's header only at the next refresh.
    const pool = copy && !isWhole() && (await findPool(host, copy.pool));
    if (pool) copy = await refreshPool(host, pool).then(() => lookUpVolume(host, path));
    if (!isWhole())
      throw new Error(`${path} is not whole on ${host.location.label}, so its original was kept.`);
  }
}

/** A stopped VM's copy is out of date if someone has run the original since. */
export async function requireUnchanged(host: Host, { volumes }: MoveRecord): Promise<void> {
  for (const { path, modifiedAt } of volumes) {
    if (modifiedAt === undefined || (await lookUpVolume(host, path))?.modifiedAt === modifiedAt) continue;
    throw new Error(
      `${path} on ${host.location.label} has changed since it was copied, so it was kept. If the VM is now on both ` +
        "hosts, run `virsh undefine --keep-nvram` for it on the one whose copy is out of date.",
    );
  }
}

/** libvirt goes on with the migration of a client that has died, and allows no change meanwhile. */
async function endMigration(vm: Vm): Promise<void> {
  async function abort() {
    const job = await vm.call(migrationCalls.job, {}).catch(ignoring("operationInvalid"));
    if (!job || job.type === NO_JOB) return true;
    await vm.call(migrationCalls.abortJob, {}).catch(ignoring("operationInvalid"));
    return false;
  }
  await waitFor(abort, (ended) => (ended ? done() : pending("cancelling the migration")), vm.operation);
}

async function resume({ vm, record }: Side): Promise<void> {
  if (!record?.wasRunning) return;
  await vm.host.retryOnLostReply(async () => {
    if ((await vm.state()) === "paused") await vm.call(calls.resume, {});
  });
}

async function dropRecord({ vm, record }: Side): Promise<void> {
  if (!record) return;
  if (record.autostart) await vm.call(calls.setAutostart, { autostart: true });
  await vm.define(withRecord(await vm.defined(), undefined));
}

/** A volume group that two hosts share can pass for two, since each sees only the volumes that it has activated. */
async function refuseIfHoldersOwn(host: Host, holder: Host, path: string): Promise<void> {
  if (diskTypeOf(path) !== "block") return;
  const [here, there] = await Promise.all([host, holder].map((one) => lookUpVolume(one, path)));
  // The key of a logical volume is its UUID.
  if (here && here.ref.key !== path && here.ref.key === there?.ref.key)
    throw new Error(
      `${path} is the same volume on both hosts, so it was kept. Deactivate it on ${host.location.label}.`,
    );
}

/** Removes the volumes and the placeholder of the host that does not get the VM. */
async function clear({ vm }: Side, record: MoveRecord, holder: Host): Promise<void> {
  const paths = record.volumes.map(({ path }) => path);
  const isIn = (folder: string) => (path: string) => posix.dirname(path) === folder && path.includes(vm.uuid);
  for (const folder of record.phase === "incoming" ? record.folders : []) {
    await withFolderOnBoth({ source: holder, target: vm.host }, folder, async ({ target: pool }) => {
      for (const path of paths.filter(isIn(folder))) {
        const probe = await findVolume(vm.host, pool, posix.basename(path));
        if (probe) await removeVolume(vm.host, probe.ref);
      }
    });
  }
  const inPools = paths.filter((path) => !record.folders.some((folder) => isIn(folder)(path)));
  for (const path of inPools) await refuseIfHoldersOwn(vm.host, holder, path);
  await deleteOwnVolumes(vm, inPools);
  const kept = inPools.filter((path) => !path.includes(vm.uuid));
  if (kept.length > 0) {
    vm.operation.warn(
      `The VM now has copies of ${kept.join(", ")}, which are left on ${vm.host.location.label} for you to delete.`,
    );
  }
  await vm.call(calls.undefine, { flags: record.ownsNvram ? NVRAM : KEEP_NVRAM }).catch(ignoring("noDomain"));
}

async function undo(holder: Side, target: Side | undefined): Promise<void> {
  holder.vm.operation.progress("undoing the move");
  if (target?.record?.phase === "incoming") await stop(target.vm, 0);
  if (holder.record) await endMigration(holder.vm);
  await resume(holder);
  await dropRecord(holder);
  if (target?.record?.phase === "incoming") await clear(target, target.record, holder.vm.host);
}

async function finish(holder: Side, source: Side): Promise<void> {
  const { vm, defined, record } = source;
  await resume(holder);
  if (defined && record) {
    vm.operation.progress("removing the VM from its old host");
    if (record.phase === "outgoing") {
      await stop(vm, 0);
      await requireUnchanged(vm.host, record);
      if (holder.record) await requireWhole(holder.vm.host, holder.record);
      await vm.define(placeholder(defined, { ...record, phase: "departed" }));
    }
    await clear(source, record, holder.vm.host);
  }
  await dropRecord(holder);
}

/** Takes over a VM that someone else migrated. Nothing proves that its old volumes are copies, so they stay. */
async function follow({ vm, defined }: Side, source: Side | undefined, existing: ExistingVm): Promise<void> {
  if (!defined) return;
  const metadata = metadataOf(defined, existing.outputs[STORED.managed], existing.imported);
  // virsh changes the paths in the running VM alone, unless it is given the definition too.
  const places = placesByName((await vm.live()) ?? defined, metadata);
  const isTransient = !(await vm.call(hostCalls.isPersistent, {})).persistent;
  const hasNewPaths = [...places].some(([old, { path }]) => old !== path);
  for (const path of metadata.disposable) places.set(path, { path });
  if (isTransient || hasNewPaths) await vm.define(withNewPaths(defined, metadata, places));
  if (existing.inputs.autostart) await vm.call(calls.setAutostart, { autostart: true });
  if (!source) return;

  if (source.defined) {
    await source.vm.define(placeholder(source.defined, undefined));
    await source.vm.call(calls.undefine, { flags: KEEP_NVRAM }).catch(ignoring("noDomain"));
  }
  const before = ownVolumes(metadataOf(undefined, existing.outputs[STORED.managed]));
  const found = await Promise.all(
    before.map((path) => lookUpVolume(source.vm.host, path).catch(() => undefined)),
  );
  const left = found.flatMap((volume) => volume?.path ?? []);
  if (left.length === 0) return;
  vm.operation.warn(
    `The VM was found on ${vm.host.location.label}. ${source.location.label} still has ${left.join(", ")}. ` +
      "Unless the two hosts share that storage, those are yours to delete.",
  );
}

export async function settle(ends: Ends<Host>, existing: ExistingVm): Promise<End> {
  const sides = await lookAtBoth(ends, existing);
  const { source, target } = sides;
  // The guest need not wait for a source that cannot be reached.
  if (source instanceof Error && !(target instanceof Error) && target.record?.phase === "arrived")
    await resume(target);
  const end = holderOf(existing.name, sides);
  const [holder, otherOrError] = end === "source" ? [source, target] : [target, source];
  if (holder instanceof Error) throw holder;
  const other = otherOrError instanceof Error ? undefined : otherOrError;
  if (otherOrError instanceof Error) {
    holder.vm.operation.warn(
      `The VM is on ${holder.location.label}. The other host may still have a definition or volumes with its ` +
        `UUID, which are yours to delete: ${otherOrError.message}`,
    );
  }
  if (other && (holder.record?.phase === "arrived" || other.record?.phase === "departed"))
    await finish(holder, other);
  else if (holder.record || other?.record?.phase === "incoming") await undo(holder, other);
  else if (end === "target") await follow(holder, other, existing);
  return end;
}

/** For an update or a delete that knows of no move, since the journal was lost: only this host can be asked. */
export async function settleWithoutJournal(host: Host, existing: ExistingVm): Promise<void> {
  const { record } = await lookAt(host, existing);
  if (record && record.phase !== "arrived")
    await settle({ source: host, target: new Error(NOT_IN_JOURNAL) }, existing);
}
