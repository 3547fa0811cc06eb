/** The first half of a move: the target gets everything, and then the VM. Nothing is taken from the source. */
import { randomUUID } from "node:crypto";
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { End } from "../../../lifecycle/definition";
import type { Host } from "../../host";
import { LibvirtError } from "../../rpc";
import { diskTypeOf, lookUpVolume, openPool, type Pool } from "../../storage";
import { domainXml } from "../../vms";
import { findAll, parseXml, type XmlElement } from "../../xml";
import { calls, Vm, type VmInfo } from "../api";
import { pathsOf } from "../disks/xml";
import type { ExistingVm, Inputs } from "../fields";
import { metadataOf } from "../metadata";
import type { FoundVm } from "../plan";
import { startPrerequisites } from "../prerequisites";
import { checkRoom, checkVm, findVm } from "./check";
import { copyVolume } from "./copy";
import { copyFirmwareState, firmwareStateOf, foldersToProbe, unsharedState } from "./firmware-state";
import { migrateLive } from "./live";
import { type MoveRecord, withRecord } from "./record";
import { requireUnchanged, requireWhole, settle } from "./settle";
import { isSameStorage, newProbeName } from "./shared-storage";
import { type MovingVolume, planVolumes, sharedVolume } from "./volumes";
import { type NewPlaces, placeholder, withNewPaths } from "./xml";

const SECURE_AND_MIGRATABLE = 1 | 8;

type Copy = MovingVolume & { pool: Pool; path: string };

const pathIn = ({ folder = "" }: Pool, name: string) => posix.join(folder, name);

/** Tries each pair of pools once. */
async function sortVolumes(hosts: Record<End, Host>, volumes: MovingVolume[], probe: string) {
  const answers = new Map<string, boolean>();
  const places: NewPlaces = new Map();
  const copies: Copy[] = [];
  for (const moving of volumes) {
    const { source, target: pool } = moving.pools;
    const pair = JSON.stringify([source.name, pool?.name]);
    if (pool && !answers.has(pair) && !(moving.mustBeThere && moving.readOnly))
      answers.set(pair, await isSameStorage(hosts, { source, target: pool }, probe));
    const shared = sharedVolume(hosts, moving, answers.get(pair) ?? false);
    if (!pool) throw new TypeError("A volume that can move has a pool to go to.");
    const path = shared?.path ?? pathIn(pool, moving.copyName);
    places.set(moving.volume.path, { path, pool });
    if (shared) continue;
    // What the record lists is deleted if the move is undone.
    if (moving.copyName !== moving.volume.name && (await lookUpVolume(hosts.target, path)))
      throw new Error(
        `${hosts.target.location.label} has a volume ${path} already. Delete it, if it is out of date.`,
      );
    copies.push({ ...moving, pool, path });
  }
  return { places, copies };
}

function requireSameDisks(before: VmInfo, now: VmInfo): void {
  const summary = ({ defined, live }: VmInfo) => [
    live?.attributes.id,
    ...[defined, live].map((domain) => findAll(domain, "devices/disk").map(pathsOf)),
  ];
  if (isDeepStrictEqual(summary(before), summary(now))) return;
  throw new Error(
    "The VM was started, stopped or given other disks while it was being moved. Run `pulumi up` again.",
  );
}

/** Gives the target all but the running guest. Whatever it makes there is in the record first. */
async function prepareTarget(hosts: Record<End, Host>, found: FoundVm, to: Vm, inputs: Inputs) {
  const { vm, info } = found;
  const volumes = await planVolumes(found, hosts.target, inputs, openPool);
  const firmware = firmwareStateOf(info);
  const probe = newProbeName(vm.uuid);
  const folders = Object.values(foldersToProbe(firmware)).flatMap((folder) => folder ?? []);
  const probed = new Set([...folders, ...volumes.flatMap(({ pools }) => pools.target?.folder ?? [])]);
  const first: MoveRecord = {
    id: randomUUID(),
    phase: "incoming",
    otherHost: hosts.source.location,
    wasRunning: info.state === "running",
    autostart: (await vm.call(calls.autostart, {})).autostart,
    volumes: [...probed].map((folder) => ({ path: posix.join(folder, probe) })),
    folders,
    ownsNvram: false,
    ownsTpm: false,
  };
  await to.define(placeholder(info.defined, first));

  const { places, copies } = await sortVolumes(hosts, volumes, probe);
  await checkRoom(hosts.target, copies);
  const unshared = await unsharedState(hosts, firmware, probe);
  const record: MoveRecord = {
    ...first,
    volumes: copies.map(({ path, format, sizeBytes }) => ({ path, format, sizeBytes })),
    folders: [...folders, ...(unshared.tpm && !info.live ? [unshared.tpm] : [])],
    ownsNvram: unshared.nvram !== undefined,
    ownsTpm: unshared.tpm !== undefined,
  };
  await to.define(placeholder(info.defined, record));
  for (const copy of copies) await copyVolume(hosts, copy, copy.pool);
  await copyFirmwareState(hosts, unshared, info.live !== undefined);
  if (info.live) await startPrerequisites(hosts.target, info.live);
  await requireWhole(hosts.target, record);
  return { record, places, copies };
}

async function transferVm(hosts: Record<End, Host>, existing: ExistingVm, inputs: Inputs): Promise<void> {
  const found = await findVm(hosts.source, existing);
  await checkVm(found, hosts.target);
  const { vm } = found;
  const [from, to] = [hosts.source, hosts.target].map((host) => new Vm(host, vm.uuid, found.info.name)) as [
    Vm,
    Vm,
  ];
  const { record, places, copies } = await prepareTarget(hosts, found, to, inputs);

  const info = await from.info();
  requireSameDisks(found.info, info);
  const onTarget = (domain: XmlElement) =>
    withNewPaths(domain, { ...found.metadata, revision: metadataOf(domain).revision }, places);
  const arrived = withRecord(onTarget(info.defined), { ...record, phase: "arrived" });
  const stale = found.metadata.disposable.filter((path) => !places.has(path)).map((path) => ({ path }));
  const copied = copies.map(({ volume: { path, modifiedAt } }) => ({
    path,
    ...(!info.live && diskTypeOf(path) === "file" && { modifiedAt }),
  }));
  const outgoing: MoveRecord = {
    ...record,
    phase: "outgoing",
    otherHost: hosts.target.location,
    volumes: [...copied, ...stale],
  };
  await from.define(withRecord(info.defined, outgoing));
  // A source that reboots before it is cleared must not start a second guest.
  if (record.autostart) await from.call(calls.setAutostart, { autostart: false });
  if (!info.live) {
    await requireUnchanged(hosts.source, outgoing);
    return to.define(arrived);
  }

  const running = parseXml(await domainXml(hosts.source, from.ref, SECURE_AND_MIGRATABLE));
  await migrateLive(from, to, {
    domain: onTarget(running),
    disks: copies.flatMap(({ liveDisk }) => liveDisk ?? []),
    address: inputs.migrationAddress,
    async handOver() {
      await to.define(arrived);
      if (!record.wasRunning) return;
      await to.call(calls.resume, {}).catch(async (error: unknown) => {
        // A guest that the target refuses to run has written nothing there, and can still go on where it was.
        const isRefused = error instanceof LibvirtError && (await to.state()) === "paused";
        if (isRefused) await to.define(placeholder(info.defined, record));
        throw error;
      });
    },
  });
}

export async function transfer(
  hosts: Record<End, Host>,
  existing: ExistingVm,
  inputs: Inputs,
): Promise<void> {
  // A killed run on another machine is in no journal of this one.
  if ((await settle(hosts, existing)) === "target") return;
  await hosts.source.withOwnConnection((source) =>
    hosts.target.withOwnConnection((target) => transferVm({ source, target }, existing, inputs)),
  );
}
