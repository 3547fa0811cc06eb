/** What a preview says of a planned change, once the host has been asked. */
import type { PlannedChange } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import { checkPool } from "../storage";
import { namedDisks } from "./disk-list";
import { glimpseImage, type PlannedDisk } from "./disk-plan";
import { fullRequest, planJob, restartReasons, restartWarning } from "./job";
import type { Outputs } from "./outputs";
import type { Inputs } from "./schema";
import { validate } from "./validate";
import { Vm } from "./vm";
import { checkFit, withDiskImage } from "./volumes";
import { editDomain, planLive } from "./xml/hardware";

/** Fetching an image puts it in the cache, so the old VM is not deleted for one that fails its checksum. */
async function proveSuccessor(host: Host, inputs: Inputs): Promise<void> {
  await validate(host, inputs, new Set());
  for (const disk of namedDisks(inputs).filter(({ image }) => image !== undefined)) {
    await withDiskImage(host, disk, (image) => Promise.resolve(checkFit(disk, image)));
  }
}

async function expectedAttachment(host: Host, { disk, attachment, make }: PlannedDisk) {
  const cdrom = make && disk.image !== undefined && (await glimpseImage(host, disk)).format === "iso";
  return cdrom ? { ...attachment, cdrom } : attachment;
}

export async function review(host: Host, change: PlannedChange<Inputs, Outputs>): Promise<void> {
  const { existing, inputs } = change;
  if (change.replacing) return change.deleteFirst ? proveSuccessor(host, inputs) : undefined;
  const order = { ...change, repair: change.changed.size === 0 };
  const job = await planJob(new Vm(host, existing.id, existing.name), order, checkPool).catch(
    ignoring("noDomain"),
  );
  if (!job)
    throw new Error("The VM no longer exists. Run `pulumi refresh`, and the next `up` makes a new one.");
  const { sight, disks = [] } = job;
  const warn = (message: string) => host.operation.warn(message);
  for (const warning of job.warnings) warn(warning);
  if (!sight.live && job.running && !change.changed.has("running") && existing.outputs.state !== "shutoff") {
    warn("The VM has been shut down, and will be started.");
  }
  if (!sight.live || !job.running) return;

  const request = fullRequest(job, await Promise.all(disks.map((disk) => expectedAttachment(host, disk))));
  const plan = planLive(sight.live, editDomain(sight.defined, sight.live, request), request);
  const reasons = restartReasons(job, plan);
  const asking = plan.steps.filter(({ action }) => action.kind === "detach" || action.kind === "memory");
  if (reasons.length > 0) warn(restartWarning(inputs, reasons));
  else if (asking.length > 0 && inputs.restart !== "never") {
    const what = [...new Set(asking.map(({ input }) => input))].join(" and ");
    warn(`The change to ${what} needs the running guest's help. If it gives none, the VM is restarted.`);
  }
}
