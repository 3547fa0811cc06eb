/** A VM as it is, in the program's terms. */
import { isDeepStrictEqual } from "node:util";
import type { Context, Observation } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import type { XmlElement } from "../xml";
import { currentAddresses } from "./addresses";
import { calls, Vm } from "./api";
import { adoptDisks, areMadeAsListed, observeDisks } from "./disks/read";
import { type ExistingVm, type Inputs, type Outputs, STORED } from "./fields";
import { metadataOf, ownVolumes } from "./metadata";
import { refusePlaceholder } from "./migration/status";
import { adoptNics, macsOf, observeNics } from "./nics";
import { outputsOf } from "./outputs";
import { healthOf, isRestartPending } from "./status";
import { observeMapped } from "./xml/definition";
import { observeExtraXml, unmatchedElements } from "./xml/extra";
import { unexpectedMaxMiB } from "./xml/memory";
import { platformOf } from "./xml/platform";

async function observe(vm: Vm, existing: ExistingVm): Promise<Observation<Inputs, Outputs>> {
  const { inputs, outputs, imported } = existing;
  const { extraXml, nics = [] } = inputs;
  const [info, { autostart }] = await Promise.all([vm.info(), vm.call(calls.autostart, {})]);
  refusePlaceholder(vm.host.location, info);
  const { name, defined, state } = info;
  const metadata = metadataOf(defined, outputs[STORED.managed], imported);
  const isImporting = outputs[STORED.managed] === undefined;
  if (imported && metadata.disks.length === 0) metadata.disks = adoptDisks(defined, inputs, isImporting);
  if (imported && metadata.macs.length === 0) metadata.macs = adoptNics(defined, nics, isImporting);
  // Where a change waits for the next boot, be it ours or an imported VM's owner's, only the definition counts.
  const live = inputs.restart === "never" || isRestartPending(info) || imported ? undefined : info.live;

  const { disks, lost } = await observeDisks({ vm, info: { ...info, live }, metadata }, existing);
  const nicsIn = (domain: XmlElement) => observeNics(domain, nics, metadata.macs, imported);
  // An import takes what does not match to the letter as libvirt's spelling. Text that is added later is new.
  const rewrittenXml =
    outputs[STORED.rewrittenXml] ?? (outputs[STORED.managed] ? [] : unmatchedElements(defined, extraXml));
  const isInState = imported || outputs[STORED.managed] !== undefined;
  // They are part of the seed, which a crashed create may have written from other inputs.
  const hasAddresses = Boolean(metadata.addresses?.length) || nics.some(({ ip }) => ip !== undefined);
  const observed: Inputs = {
    ...observeMapped(defined, live, { inputs, imported, capabilities: vm.host.capabilities }),
    name,
    arch: platformOf(defined).arch,
    ...((isInState || !hasAddresses) && {
      nics: nicsIn(live && isDeepStrictEqual(nicsIn(defined), inputs.nics) ? live : defined),
    }),
    autostart,
    running: state !== "shutoff" && (state === "running" || inputs.running === false),
    // What a crashed create made is taken over only if its disks can be changed in place into the program's.
    ...((isInState || areMadeAsListed({ vm, info, metadata }, inputs)) && { disks }),
    ...(isInState && { extraXml: extraXml && observeExtraXml(defined, extraXml, rewrittenXml) }),
  };
  const addresses = await currentAddresses(vm, info.live, macsOf(defined, metadata.macs), outputs);
  return {
    observed: metadata.incomplete ? { name } : observed,
    outputs: {
      ...outputsOf({ vm, info, metadata }, inputs, addresses),
      [STORED.minionKey]: outputs[STORED.minionKey],
      [STORED.hasUnrecordedSeed]: outputs[STORED.hasUnrecordedSeed],
      [STORED.rewrittenXml]: extraXml ? rewrittenXml : undefined,
    },
    unhealthy: healthOf(metadata, lost, unexpectedMaxMiB(defined, imported)),
  };
}

export async function read({ session: host }: Context<Host>, existing: ExistingVm) {
  const observation = await observe(new Vm(host, existing.id, existing.name), existing).catch(
    ignoring("noDomain"),
  );
  const left = observation ? [] : ownVolumes(metadataOf(undefined, existing.outputs[STORED.managed]));
  if (left.length > 0) {
    host.operation.warn(
      `The VM has been undefined. What is left of its volumes is yours to delete: ${left.join(", ")}. If it was ` +
        `migrated by hand, it may still use them: give it the new uri and the resource option import: "${existing.id}".`,
    );
  }
  return observation;
}
