/**
 * Carries out a job. Volumes are made first, under the ledger's scrap; one definition then attaches them and
 * holds every other change; the running VM follows it, live or by a restart.
 */
import { posix } from "node:path";
import { messageOf } from "../../lifecycle/errors";
import { type MinionKey, minionKeyFor, seedDrive, seedMethod } from "../../seed";
import { persistently } from "../host";
import { createWithContent, openPool } from "../storage";
import { textAt, type XmlElement } from "../xml";
import { fullRequest, type Job, refuseShared, restartReasons, restartWarning, shutdownSeconds } from "./job";
import { applyLive } from "./live";
import type { Memory } from "./outputs";
import { start, stop } from "./power";
import { calls } from "./procedures";
import { sweepScrap } from "./remove";
import { DEFAULT_POOL } from "./schema";
import type { Vm } from "./vm";
import { growDisk, makeDisks } from "./volumes";
import { pathsOf } from "./xml/disks";
import { ensure } from "./xml/edit";
import { isEfi } from "./xml/firmware";
import { editDomain, planLive, type Request } from "./xml/hardware";
import { isRestartPending, type Ledger, writeLedger } from "./xml/ledger";
import type { Action, Step } from "./xml/part";

/** The longest that a guest gets to give up a device or memory. */
const PATIENCE_SECONDS = 30;

function rename(vm: Vm, name: string): Promise<void> {
  return persistently(async () => {
    if (textAt(await vm.defined(), "name") !== name)
      await vm.host.call(calls.rename, { domain: vm.ref, name, flags: 0 });
  });
}

function withLedger(domain: XmlElement, ledger: Ledger): XmlElement {
  const copy = structuredClone(domain);
  writeLedger(copy, ledger);
  return copy;
}

export class Application {
  /** The ledger as last defined. */
  ledger: Ledger;
  minionKey?: MinionKey;
  /** The definition to go back to. */
  private before: XmlElement;
  private readonly vm: Vm;
  private readonly fresh: string[];
  private readonly undo: Action[] = [];
  private touched = false;
  private stopped = false;

  constructor(private readonly job: Job) {
    this.vm = job.vm;
    this.ledger = job.ledger;
    this.before = job.sight.defined;
    const made = job.disks?.filter(({ make }) => make).map(({ attachment }) => attachment.path) ?? [];
    this.fresh = [...made, ...(job.seed?.path === undefined ? [] : [job.seed.path])];
  }

  /** Everything up to and including the new definition. Returns what was asked of it. */
  async define(memory: Memory): Promise<Request> {
    const { vm, job } = this;
    const { inputs, sight, seed } = job;
    await refuseShared(job);
    for (const warning of job.warnings) vm.operation.warn(warning);
    if (this.fresh.length > 0) {
      await this.write(this.before, {
        ...this.ledger,
        scrap: [...new Set([...this.ledger.scrap, ...this.fresh])],
      });
    }
    this.minionKey = seed && (await minionKeyFor(inputs, memory.__minionKey));
    vm.operation.hide(this.minionKey?.privateKey);
    const identity = { name: inputs.name ?? sight.name, minionKey: this.minionKey };
    const offline = job.ledger.building && seedMethod(inputs) === "qemu-nbd";
    const attachments = await makeDisks(
      vm.host,
      job.disks ?? [],
      offline ? { ...identity, settings: inputs } : undefined,
    );

    // An upload takes long enough for someone to have edited the VM meanwhile.
    if (this.fresh.length > 0) this.before = await vm.defined();
    const request = fullRequest(job, attachments);
    const edit = editDomain(this.before, sight.live, request);
    const drive =
      seed && seedDrive(inputs, { ...identity, instanceId: seed.instanceId, macs: edit.holdings.macs });
    if (drive && seed.path !== undefined) {
      const pool = await openPool(vm.host, inputs.pool ?? DEFAULT_POOL, "pool");
      await createWithContent(
        vm.host,
        { pool, name: posix.basename(seed.path), format: "raw", overwrite: true },
        drive,
      );
    }
    if (job.newName !== undefined) await this.pinNvram(edit.domain);

    const plan = sight.live && planLive(sight.live, edit, request);
    const lags = !sight.live ? edit.edited.size > 0 || seed !== undefined : plan?.restartFor.length || seed;
    const replacedDrive = seed && job.ledger.drive !== undefined ? [job.ledger.drive] : [];
    const ledger: Ledger = {
      ...this.ledger,
      ...edit.holdings,
      building: false,
      revision: this.ledger.revision + (lags ? 1 : 0),
      scrap: [...this.ledger.scrap.filter((path) => !this.fresh.includes(path)), ...replacedDrive],
      minionPublicKey: seed ? this.minionKey?.publicKey : this.ledger.minionPublicKey,
    };
    await this.write(edit.domain, ledger, edit.edited.has("extraXml"));
    this.edited = edit.edited;
    return request;
  }

  private edited = new Set<keyof Job["inputs"]>();

  /** Brings the VM itself in line with its definition, and with `running` and `autostart`. */
  async follow(request: Request): Promise<void> {
    const { vm, job } = this;
    const { inputs, newName } = job;
    const live = job.sight.live && job.running ? await vm.live() : undefined;
    const reasons = live ? await this.changeLive(live, request) : [];
    if (reasons.length > 0) vm.operation.warn(restartWarning(inputs, reasons));
    for (const disk of job.disks ?? []) await growDisk(vm, disk);

    if (job.sight.live && (!job.running || (reasons.length > 0 && inputs.restart !== "never")))
      await this.stop();
    if (newName !== undefined) await rename(vm, newName);
    // An imported VM that someone has paused stays so, unless the program says that it runs.
    if (job.running && (inputs.running || this.stopped)) await start(vm);
    // A managed save brings the VM back as it was, whatever its definition says now.
    if (job.running && !job.sight.live && !job.ledger.building && inputs.restart !== "never") {
      const sight = await vm.look();
      if (isRestartPending(sight.defined, sight.live)) await this.stop().then(() => start(vm));
    }
    if (inputs.autostart !== undefined)
      await vm.host.call(calls.setAutostart, { domain: vm.ref, autostart: inputs.autostart });
    if (this.ledger.scrap.length > 0) await sweepScrap(vm);
  }

  /** Leaves the VM defined as it was, and running if it was. Disks that have grown stay so. */
  async rollBack(error: unknown): Promise<never> {
    if (!this.touched) throw error;
    const { sight, ledger } = this.job;
    const vm = this.vm.forCleanup();
    try {
      if (this.job.newName !== undefined && (await vm.state()) === "shutoff") await rename(vm, sight.name);
      if (!this.stopped)
        for (const action of this.undo.toReversed()) await applyLive(vm, action, 0).catch(() => false);
      // A new disk that the guest will not release may have data by the time of the next run.
      const inUse = pathsOf((await vm.live()) ?? sight.defined).filter(
        (path) => path !== this.job.seed?.path,
      );
      const scrap = [...new Set([...ledger.scrap, ...this.fresh.filter((path) => !inUse.includes(path))])];
      await vm.define(this.fresh.length > 0 ? withLedger(this.before, { ...ledger, scrap }) : this.before);
      if (this.stopped) await start(vm);
      await sweepScrap(vm);
    } catch (second) {
      const message = `${messageOf(error)}\nPutting the VM back as it was failed too: ${messageOf(second)}`;
      throw new Error(message, { cause: second });
    }
    throw error;
  }

  private async write(domain: XmlElement, ledger: Ledger, strictly = false): Promise<void> {
    this.touched = true;
    await this.vm.define(withLedger(domain, ledger), strictly);
    this.ledger = ledger;
  }

  private async stop(): Promise<void> {
    this.stopped = true;
    await stop(this.vm, shutdownSeconds(this.job.inputs));
  }

  /** Returns why a restart is needed all the same. */
  private async changeLive(live: XmlElement, request: Request): Promise<string[]> {
    const { vm, job } = this;
    // Read back, the new devices have the slots that libvirt gave them.
    const domain = await vm.defined();
    const plan = planLive(live, { domain, holdings: this.ledger, edited: this.edited }, request);
    const reasons = restartReasons(job, plan);
    if (reasons.length > 0 && job.inputs.restart !== "never") return reasons;
    const refused = await this.takeSteps(plan.steps);
    if (refused.length > 0) await this.write(domain, { ...this.ledger, revision: this.ledger.revision + 1 });
    return [...new Set([...reasons, ...refused])];
  }

  /** Returns the inputs that the running VM did not follow. */
  private async takeSteps(steps: Step[]): Promise<string[]> {
    const patience = Math.min(shutdownSeconds(this.job.inputs), PATIENCE_SECONDS);
    const refused: string[] = [];
    for (const { input, action, undo } of steps) {
      if (refused.includes(input) || (refused.length > 0 && this.job.inputs.restart !== "never")) continue;
      this.vm.operation.progress(`changing ${input}`);
      if (!(await applyLive(this.vm, action, patience))) refused.push(input);
      else if (undo) this.undo.push(undo);
    }
    return refused;
  }

  /** Before version 9.2, libvirt finds an EFI VM's NVRAM by the VM's name unless the definition has its path. */
  private async pinNvram(domain: XmlElement): Promise<void> {
    if (!isEfi(domain) || textAt(domain, "os/nvram")) return;
    const path = textAt(this.job.sight.live, "os/nvram");
    if (path) ensure(domain, "os/nvram").children = [path];
    await Promise.resolve();
  }
}
