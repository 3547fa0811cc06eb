import type { Check } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { Vm } from "../domain/api";
import type { InputName } from "../domain/fields";
import type { Host } from "../host";
import { libvirtVersion } from "./api";
import type { Inputs } from "./fields";
import { whyNoSnapshot } from "./status";

/** By UUID, what this run changes of each VM. A snapshot that depends on a VM is checked after that VM's diff. */
export const changedInThisRun = new Map<string, ReadonlySet<InputName>>();

/** A change to another input cannot make a snapshot possible. */
const DECIDING_INPUTS = [
  "disks",
  "firmware",
  "loader",
  "running",
  "hostDevices",
  "sharedFolders",
  "extraXml",
];

export const noSuchVm = ({ location }: Host) => `${location.label} has no VM with this UUID or name.`;

export async function problemWith(vm: Vm): Promise<string | undefined> {
  return whyNoSnapshot(await vm.info(), await libvirtVersion(vm.host));
}

export const check: Check<Inputs, Host> = {
  async withService(context, { known: { domain }, olds }) {
    // The check of a replacement is given no old inputs.
    if (olds || domain === undefined) return;
    const vm = await Vm.find(context.session, domain);
    if (!vm) {
      return context.warn(
        `domain: ${noSuchVm(context.session)} The snapshot will fail unless it is made first.`,
      );
    }
    const changed = [...(changedInThisRun.get(vm.uuid) ?? [])];
    const problem = await problemWith(vm);
    if (problem && !changed.some((input) => DECIDING_INPUTS.includes(input)))
      throw new InputError("domain", problem);
    if (problem) context.warn(`domain: unless this run's change to the VM settles it, ${problem}`);
    if (changed.length === 0) return;
    context.warn(
      `The snapshot is taken after this run has changed the VM's ${changed.join(" and ")}. ` +
        "For one from before that change, add the snapshot in a `pulumi up` of its own.",
    );
  },
};
