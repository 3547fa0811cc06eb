/** Waits until this boot of a guest is ready, and says what the guest printed if it never is. */
import { ErrorWithDetails } from "../../../lifecycle/errors";
import { waitFor } from "../../../lifecycle/wait";
import { adviceOnDrive, hasDrive } from "../../../seed";
import { findAll, type XmlElement } from "../../xml";
import { findAddresses, hasAgent, waitUntilReachable } from "../addresses";
import type { Plan } from "../plan";
import { cloudInitProgress, type CloudInitReport, type CloudInitSearch } from "../status";
import { afterLine, askAgent, readLog } from "./cloud-init";
import { SerialConsole } from "./console";
import { excerptOf } from "./excerpt";
import { wasResumed } from "./leases";

class GuestWait {
  private fromConsole?: CloudInitReport;
  private fromAgent?: CloudInitReport;
  private readonly console = new SerialConsole(
    (line) => (this.fromConsole = afterLine(this.fromConsole, line)),
  );

  constructor(
    private readonly plan: Plan,
    private readonly live: XmlElement,
    private readonly macs: string[],
  ) {}

  async run(how: "address" | "ssh" | "cloud-init"): Promise<string[]> {
    const { vm } = this.plan;
    if (this.hasConsole) this.console.open(vm);
    try {
      return await (how === "cloud-init" ? this.forCloudInit() : waitUntilReachable(vm, this.macs, how));
    } catch (error) {
      throw new ErrorWithDetails(error, await this.details());
    } finally {
      this.console.close();
    }
  }

  private get hasConsole(): boolean {
    return findAll(this.live, "devices/console").length > 0;
  }

  private get report(): CloudInitReport | undefined {
    return this.fromAgent?.state === "finished" ? this.fromAgent : (this.fromConsole ?? this.fromAgent);
  }

  private async forCloudInit(): Promise<string[]> {
    const { vm, info, changed, repair, inputs } = this.plan;
    const isNewBoot = info.live?.attributes.id !== this.live.attributes.id && !(await wasResumed(vm));
    const wasReady = !isNewBoot && !repair && !changed.has("waitFor");
    let upSince = isNewBoot ? undefined : performance.now();
    const poll = async (): Promise<CloudInitSearch | undefined> => {
      const live = await vm.live();
      if (!live) return undefined;
      const canAsk = hasAgent(live) && !wasReady;
      const answer = canAsk ? await askAgent(vm, this.fromAgent !== undefined) : undefined;
      this.fromAgent = answer ?? this.fromAgent;
      // The agent has the errors in full, a moment after the console's last line.
      const report: CloudInitReport | undefined = wasReady
        ? { state: "finished", errors: [] }
        : (answer ?? this.report);
      const needsAddresses = report ? report.state === "finished" : upSince === undefined;
      const { addresses = [] } = needsAddresses
        ? await findAddresses(vm, live, this.macs, { onlyThisBoot: true })
        : {};
      if (addresses.length > 0) upSince ??= performance.now();
      const secondsUp = upSince === undefined ? 0 : (performance.now() - upSince) / 1000;
      return { report, addresses, secondsUp, hasDrive: hasDrive(inputs) };
    };
    return (await waitFor(poll, cloudInitProgress, vm.operation))?.addresses ?? [];
  }

  private async details(): Promise<string> {
    const { vm, inputs } = this.plan;
    const { report } = this;
    const excerpt = (lines: string[]) => excerptOf(lines, vm.operation, inputs);
    const log = this.fromAgent && (await readLog(vm.forCleanup()).catch(() => undefined));
    const { lines, problem } = this.console;
    const hasReadDrive = report?.state === "finished" && report.datasource !== "DataSourceNone";
    const silence = this.hasConsole
      ? `The serial console ${problem ? `cannot be read: ${problem}` : "printed nothing during the wait"}.`
      : "The VM has no serial console that could say more.";
    return [
      report?.errors.length && `Its errors:\n${excerpt(report.errors)}`,
      !hasReadDrive && adviceOnDrive(inputs),
      log && `The end of ${log.path}:\n${excerpt(log.lines)}`,
      !(log && hasReadDrive) &&
        (lines.length > 0 ? `The end of the serial console:\n${excerpt(lines)}` : silence),
    ]
      .filter(Boolean)
      .join("\n");
  }
}

/** Returns the guest's addresses, or nothing if the VM is off or the program waits for no guest. */
export async function waitUntilReady(plan: Plan, live: XmlElement | undefined, macs: string[]) {
  const { waitFor: how = "running" } = plan.inputs;
  // A guest that was ready and has not stopped since takes no new lease, and prints nothing.
  const ranThroughMove =
    plan.moved &&
    !plan.repair &&
    !plan.changed.has("waitFor") &&
    plan.info.live?.attributes.id === live?.attributes.id;
  return how === "running" || !live || ranThroughMove ? undefined : new GuestWait(plan, live, macs).run(how);
}
