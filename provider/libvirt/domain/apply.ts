/**
 * Carries out a job. Volumes are made first, listed in the ledger as scrap. One definition then attaches them
 * and holds every other change. Last, the running VM follows that definition, live or by a restart.
 */
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { InputError, messageOf } from "../../lifecycle/errors";
import { type MinionKey, minionKeyFor, seedDrive, seedMethod } from "../../seed";
import { persistently } from "../host";
import { isLibvirtError } from "../rpc";
import { createWithContent, openPool } from "../storage";
import { textAt, type XmlElement } from "../xml";
import { fullRequest, type Job, restartReasons, restartWarning, shutdownSeconds } from "./job";
import { applyLive } from "./live";
import { unlessShared } from "./neighbours";
import { start, stop } from "./power";
import { calls } from "./procedures";
import { sweepScrap } from "./remove";
import { DEFAULT_POOL, type Input } from "./schema";
import type { Vm } from "./vm";
import { growDisk, makeDisks } from "./volumes";
import { pathsOf } from "./xml/disks";
import { editDomain, planLive, type Request } from "./xml/hardware";
import { isRestartPending, type Ledger, writeLedger } from "./xml/ledger";
import type { Action, Step } from "./xml/part";

/** The longest that a guest gets to give up a device or memory. */
const PATIENCE_SECONDS = 30;

function rename(vm: Vm, name: string): Promise<void> {
  return persistently(async () => {
    if (textAt(await vm.defined(), "name") === name) return;
    await vm.host.call(calls.rename, { domain: vm.ref, name, flags: 0 });
  });
}

function withLedger(domain: XmlElement, ledger: Ledger): XmlElement {
  const copy = structuredClone(domain);
  writeLedger(copy, ledger);
  return copy;
}

function blameExtraXml(error: unknown): never {
  if (!isLibvirtError(error, "invalidSchema")) throw error;
  const reason = error.reason.split("\n").slice(1).join(" ").trim();
  throw new InputError(
    "extraXml",
    `does not fit libvirt's domain schema. Check its names and values. libvirt says: ${reason}`,
  );
}

export class Application {
  /** The ledger as last defined. */
  ledger: Ledger;
  /** The key in the seed that this job makes. */
  minionKey?: MinionKey;
  private readonly vm: Vm;
  /** The paths of the volumes that this job makes. */
  private readonly fresh: string[];
  /** The definition to go back to. */
  private before: XmlElement;
  private request: Request;
  private edited = new Set<Input>();
  private readonly undo: Action[] = [];
  private touched = false;
  private stopped = false;

  constructor(readonly job: Job) {
    this.vm = job.vm;
    this.ledger = job.ledger;
    this.before = job.sight.defined;
    this.request = job.request;
    const made = job.disks?.filter(({ make }) => make).map(({ attachment }) => attachment.path) ?? [];
    this.fresh = [...made, ...(job.seed?.path === undefined ? [] : [job.seed.path])];
  }

  /** Everything up to and including the new definition. */
  define(presentMinionKey?: string): Promise<void> {
    return unlessShared(this.job, () => this.makeAndDefine(presentMinionKey));
  }

  private async makeAndDefine(presentMinionKey?: string): Promise<void> {
    const { vm, job } = this;
    const { inputs, sight, seed } = job;
    for (const warning of job.warnings) vm.operation.warn(warning);
    if (this.fresh.length > 0) await this.write(this.before, this.ledgerWithScrap(this.fresh));
    this.minionKey = seed && (await minionKeyFor(inputs, presentMinionKey));
    vm.operation.hide(this.minionKey?.privateKey);
    const identity = { name: inputs.name ?? sight.name, minionKey: this.minionKey };
    const offline = job.ledger.building && seedMethod(inputs) === "qemu-nbd";
    const disks = await makeDisks(
      vm.host,
      job.disks ?? [],
      offline ? { ...identity, settings: inputs } : undefined,
    );

    // An upload takes long enough for someone to have edited the VM meanwhile.
    if (this.fresh.length > 0) this.before = await vm.defined();
    this.request = fullRequest(job, disks);
    const edit = editDomain(this.before, sight.live, this.request);
    this.edited = edit.edited;
    const drive =
      seed && seedDrive(inputs, { ...identity, instanceId: seed.instanceId, macs: edit.holdings.macs });
    if (drive && seed.path !== undefined) await this.storeDrive(seed.path, drive);

    // A VM that is off may be resumed from a managed save, which lags behind any change.
    const lags = sight.live
      ? seed !== undefined || planLive(sight.live, edit, this.request).restartFor.length > 0
      : !isDeepStrictEqual(edit.domain, this.before);
    const { scrap, drive: oldDrive, revision, minionPublicKey } = job.ledger;
    const ledger: Ledger = {
      ...job.ledger,
      ...edit.holdings,
      building: false,
      revision: revision + Number(lags),
      scrap: [...scrap.filter((path) => !this.fresh.includes(path)), ...(seed && oldDrive ? [oldDrive] : [])],
      minionPublicKey: seed ? this.minionKey?.publicKey : minionPublicKey,
    };
    await this.write(edit.domain, ledger, edit.edited.has("extraXml")).catch(blameExtraXml);
  }

  /** Brings the VM itself in line with its definition, and with `running`. */
  async follow(): Promise<void> {
    const { vm, job } = this;
    const { inputs, newName, running } = job;
    const mayRestart = inputs.restart !== "never";
    const live = job.sight.live && running ? await vm.live() : undefined;
    const reasons = live ? await this.changeLive(live) : [];
    if (reasons.length > 0) vm.operation.warn(restartWarning(inputs, reasons));
    // Before a restart, so that the guest's boot finds the room and grows its file system.
    for (const disk of job.disks ?? []) await growDisk(vm, disk);

    if (job.sight.live && (!running || (reasons.length > 0 && mayRestart))) await this.stop();
    if (newName !== undefined) await rename(vm, newName);
    // An imported VM that someone has paused stays so, unless the program says that it runs.
    if (running && (inputs.running || this.stopped)) await start(vm);
    if (running && mayRestart && !job.sight.live && !job.ledger.building) await this.catchUpWithSave();
  }

  /** Leaves the VM defined as it was, and running if it was. Disks that have grown stay so. */
  async rollBack(error: unknown): Promise<never> {
    if (!this.touched) throw error;
    const { sight, seed, newName } = this.job;
    const vm = this.vm.forCleanup();
    try {
      if (newName !== undefined) await rename(vm, sight.name);
      for (const action of this.stopped ? [] : this.undo.toReversed()) {
        await applyLive(vm, action, 0).catch(() => false);
      }
      // A new disk that the guest will not release may have data by the time of the next run.
      const inUse = pathsOf((await vm.live()) ?? sight.defined).filter((path) => path !== seed?.path);
      const scrap = this.ledgerWithScrap(this.fresh.filter((path) => !inUse.includes(path)));
      await vm.define(this.fresh.length > 0 ? withLedger(this.before, scrap) : this.before);
      if (this.stopped) await start(vm);
      await sweepScrap(vm);
    } catch (second) {
      const message = `${messageOf(error)}\nPutting the VM back as it was failed too: ${messageOf(second)}`;
      throw new Error(message, { cause: second });
    }
    throw error;
  }

  private ledgerWithScrap(paths: string[]): Ledger {
    const { ledger } = this.job;
    return { ...ledger, scrap: [...new Set([...ledger.scrap, ...paths])] };
  }

  private async write(domain: XmlElement, ledger: Ledger, strictly = false): Promise<void> {
    this.touched = true;
    await this.vm.define(withLedger(domain, ledger), strictly);
    this.ledger = ledger;
  }

  private async storeDrive(path: string, content: Buffer): Promise<void> {
    const { host } = this.vm;
    const pool = await openPool(host, this.job.inputs.pool ?? DEFAULT_POOL, "pool");
    await createWithContent(
      host,
      { pool, name: posix.basename(path), format: "raw", overwrite: true },
      content,
    );
  }

  private async stop(): Promise<void> {
    this.stopped = true;
    await stop(this.vm, shutdownSeconds(this.job.inputs));
  }

  /** A managed save brings the VM back as it was, whatever its definition says now. */
  private async catchUpWithSave(): Promise<void> {
    const { defined, live } = await this.vm.look();
    if (!isRestartPending(defined, live)) return;
    await this.stop();
    await start(this.vm);
  }

  /** Returns why a restart is needed all the same. */
  private async changeLive(live: XmlElement): Promise<string[]> {
    const { vm, job } = this;
    // Read back, the new devices have the slots that libvirt gave them.
    const domain = await vm.defined();
    const plan = planLive(live, { domain, holdings: this.ledger, edited: this.edited }, this.request);
    const reasons = restartReasons(job, plan);
    if (reasons.length > 0 && job.inputs.restart !== "never") return reasons;
    const refused = await this.takeSteps(plan.steps);
    if (refused.length > 0) await this.write(domain, { ...this.ledger, revision: this.ledger.revision + 1 });
    return [...new Set([...reasons, ...refused])];
  }

  /** Returns the inputs that the running VM did not follow. */
  private async takeSteps(steps: Step[]): Promise<string[]> {
    const { inputs } = this.job;
    const patience = Math.min(shutdownSeconds(inputs), PATIENCE_SECONDS);
    const refused: string[] = [];
    for (const { input, action, undo } of steps) {
      if (refused.includes(input) || (refused.length > 0 && inputs.restart !== "never")) continue;
      this.vm.operation.progress(`changing ${input}`);
      if (!(await applyLive(this.vm, action, patience))) refused.push(input);
      else if (undo) this.undo.push(undo);
    }
    return refused;
  }
}
