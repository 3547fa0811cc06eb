/** Starting, stopping and renaming. Each reads the VM before it acts, so it can be repeated. */
import { done, pending, waitFor } from "../../lifecycle/wait";
import { ignoring, LibvirtError } from "../rpc";
import { textAt } from "../xml";
import { calls, type State, type Vm } from "./api";
import { type Inputs, shutdownSeconds } from "./fields";
import { type Lease, leasesBeforeBoot, recordOldLeases } from "./ready/leases";
import { isStopped } from "./status";

/** A guest that is still booting does not hear the power button. */
const ASK_AGAIN_MS = 3000;

/** An operation may have to wait for the guest to shut down. */
export const timeoutMinutes = (inputs: Inputs): number => Math.max(10, 8 + shutdownSeconds(inputs) / 60);

/** A VM that was never defined vanishes when it stops. */
async function stateOf(vm: Vm): Promise<State> {
  return (await vm.state().catch(ignoring("noDomain"))) ?? "shutoff";
}

async function wake(vm: Vm, state: State): Promise<void> {
  if (state === "paused") await vm.call(calls.resume, {}).catch(ignoring("operationInvalid"));
  if (state === "pmsuspended") await vm.call(calls.wakeUp, { flags: 0 });
}

async function powerOff(vm: Vm): Promise<void> {
  await vm.call(calls.powerOff, { flags: 0 }).catch(ignoring("operationInvalid", "noDomain"));
}

export async function start(vm: Vm): Promise<void> {
  let oldLeases: Lease[] = [];
  await vm.host.retryOnLostReply(async () => {
    const settled = (state: State) => (state === "shutdown" ? pending("waiting for the VM to stop") : done());
    const state = await waitFor(() => vm.state(), settled, vm.operation);
    if (!isStopped(state)) return wake(vm, state);
    if (state === "crashed") await powerOff(vm);
    vm.operation.progress("starting");
    oldLeases = await leasesBeforeBoot(vm);
    await vm.call(calls.start, { flags: 0 }).catch(async (error: unknown) => {
      // A start whose answer was lost may have finished meanwhile.
      if (!(error instanceof LibvirtError) || (await vm.state()) !== "running") throw error;
    });
  });
  await recordOldLeases(vm, oldLeases);
}

/** Asks the guest to shut down, and powers the VM off if it has not after `seconds`. */
export async function stop(vm: Vm, seconds: number): Promise<void> {
  const deadline = performance.now() + seconds * 1000;
  let askedAt = -Infinity;
  const isOver = (state: State) => isStopped(state) || performance.now() >= deadline;
  async function ask(): Promise<State> {
    const state = await stateOf(vm);
    if (isOver(state) || performance.now() - askedAt < ASK_AGAIN_MS) return state;
    askedAt = performance.now();
    try {
      await wake(vm, state);
      await vm.call(calls.shutDown, { flags: 0 });
    } catch (error) {
      // It may have stopped just now, or its agent may have gone down before it could answer.
      if (!(error instanceof LibvirtError)) throw error;
    }
    return state;
  }
  const progress = (state: State) => (isOver(state) ? done() : pending("waiting for the guest to shut down"));
  const state = await vm.host.retryOnLostReply(() => waitFor(ask, progress, vm.operation));
  if (state === "shutoff") return;
  if (seconds > 0 && state !== "crashed") {
    vm.operation.warn(
      `The guest did not shut down within ${seconds} s (shutdownTimeoutSeconds), and was powered off.`,
    );
  }
  await powerOff(vm);
}

/** The VM must be off. */
export function rename(vm: Vm, name: string): Promise<void> {
  return vm.host.retryOnLostReply(async () => {
    if (textAt(await vm.defined(), "name") === name) return;
    await vm.call(calls.rename, { name, flags: 0 });
  });
}
