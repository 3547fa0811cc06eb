/** A VM as it is, in the program's terms. */
import { isDeepStrictEqual } from "node:util";
import type { Existing, Observation, Unhealthy } from "../../lifecycle/definition";
import type { Host } from "../host";
import { ignoring } from "../rpc";
import type { XmlElement } from "../xml";
import { survey } from "./addresses";
import { formatGiB, type NamedDisk, namedDisks } from "./disk-list";
import { capacityOf, fileOf, isSize } from "./disk-plan";
import { macsOf, memoryOf, type Outputs, outputsOf } from "./outputs";
import { calls } from "./procedures";
import type { Disk, Inputs } from "./schema";
import { type Sight, Vm } from "./vm";
import { strayMaximumMiB } from "./xml/compute";
import { adoptDisks, busOf, defaultBus, deviceFor, formatOf } from "./xml/disks";
import { observeExtra, unheldPieces } from "./xml/extra";
import { observeParts } from "./xml/hardware";
import { type DiskRecord, isRestartPending, type Ledger, ledgerOf, ownVolumes } from "./xml/ledger";
import { macOf, matchCards, observeNics } from "./xml/nics";
import { platformOf } from "./xml/platform";

type Known = Existing<Inputs, Outputs>;

/** An imported VM's disks and cards are paired with the program's the first time that it lists them. */
function withAdopted({ defined }: Sight, ledger: Ledger, inputs: Inputs): Ledger {
  const adopted = { ...ledger };
  const names = namedDisks(inputs).map(({ name }) => name);
  if (ledger.disks.length === 0) adopted.disks = adoptDisks(defined, inputs.disks ?? [], names);
  if (ledger.macs.length === 0) {
    adopted.macs = matchCards(defined, inputs.nics ?? [], [], true).flatMap((card) =>
      card ? [macOf(card)] : [],
    );
  }
  return adopted;
}

/** A detached disk keeps its entry: a gap would shift the default names, and hide that it is still ours. */
const DETACHED = "detached" as Disk["bus"];

interface DiskSeen {
  disk: Disk;
  lost?: DiskRecord;
}

async function observeDisk(
  vm: Vm,
  sight: Sight,
  known: Known,
  named: NamedDisk,
  record?: DiskRecord,
): Promise<DiskSeen> {
  const declared = known.inputs.disks?.[named.index] ?? {};
  const device = record && deviceFor(sight.defined, record);
  if (!record || !device || (sight.live && !deviceFor(sight.live, record))) {
    return { disk: { ...declared, bus: DETACHED } };
  }
  const bytes = record.origin === "attached" ? undefined : await capacityOf(vm, sight, record);
  const { sizeGiB, format, bus = known.imported ? undefined : defaultBus(record) } = declared;
  // A snapshot puts a qcow2 file on top of a disk, whatever the disk is.
  const realFormat = record.origin === "made" ? record.format : formatOf(device);
  const drift = {
    ...(sizeGiB !== undefined &&
      bytes !== undefined &&
      !isSize(sizeGiB, bytes) && { sizeGiB: formatGiB(bytes) }),
    ...(format !== undefined && format !== realFormat && { format: realFormat as Disk["format"] }),
    ...(bus !== undefined && bus !== busOf(device) && { bus: busOf(device) }),
  };
  const isLost = record.origin === "made" && bytes === undefined && fileOf(sight, record) === record.path;
  return { disk: { ...declared, ...drift }, lost: isLost ? record : undefined };
}

async function observeDisks(vm: Vm, sight: Sight, ledger: Ledger, known: Known) {
  const named = namedDisks(known.inputs);
  const recordOf = (disk: NamedDisk) => ledger.disks.find(({ name }) => name === disk.name);
  const seen = await Promise.all(named.map((disk) => observeDisk(vm, sight, known, disk, recordOf(disk))));
  const surplus = ledger.disks.filter((record) => !named.some(({ name }) => name === record.name));
  return {
    disks: [...seen.map(({ disk }) => disk), ...surplus.map(({ name, path }) => ({ name, volume: path }))],
    lost: seen.flatMap(({ lost }) => lost ?? []),
  };
}

/** The address that the program has been told stays first for as long as the guest has it, or may have. */
export async function presentAddresses(
  vm: Vm,
  sight: Sight,
  ledger: Ledger,
  before: Partial<Outputs>,
): Promise<string[]> {
  const macs = macsOf(sight, ledger);
  if (!sight.live || macs.length === 0) return [];
  const { ipAddress } = before;
  const { addresses } = await survey(
    vm,
    sight.live,
    macs,
    (all) => ipAddress === undefined || all.includes(ipAddress),
  );
  if (addresses.length === 0) return before.addresses ?? [];
  return [...new Set([...addresses.filter((one) => one === ipAddress), ...addresses])];
}

function troubleWith(ledger: Ledger, lost: DiskRecord[], maximumMiB?: number): Unhealthy | undefined {
  if (ledger.building) return { reason: "its disks and seed were never made", repair: "update" };
  const reasons = [
    ...lost.map(({ path }) => `the volume ${path} has gone, and is made again without its data`),
    ...(maximumMiB ? [`its memory is no longer the same as its maximum of ${maximumMiB} MiB`] : []),
  ];
  return reasons.length > 0 ? { reason: reasons.join("; "), repair: "update" } : undefined;
}

async function observe(vm: Vm, known: Known): Promise<Observation<Inputs, Outputs>> {
  const { inputs, outputs, imported } = known;
  const [sight, { autostart }] = await Promise.all([
    vm.look(),
    vm.host.call(calls.autostart, { domain: vm.ref }),
  ]);
  const { defined, state } = sight;
  const recorded = ledgerOf(defined, outputs.__holdings, imported);
  const ledger = imported ? withAdopted(sight, recorded, inputs) : recorded;
  const isFirstLook = outputs.__holdings === undefined;
  // Where a change waits for the next boot, be it ours or an imported VM's owner's, only the definition counts.
  const mayLag = inputs.restart === "never" || isRestartPending(defined, sight.live) || imported;
  const live = mayLag ? undefined : sight.live;

  const { disks, lost } = await observeDisks(vm, { ...sight, live }, ledger, known);
  const nicsIn = (domain: XmlElement) => observeNics(domain, inputs.nics ?? [], ledger.macs, imported);
  const nics = live && isDeepStrictEqual(nicsIn(defined), inputs.nics) ? nicsIn(live) : nicsIn(defined);
  const respelled = outputs.__respelled ?? unheldPieces(defined, inputs.extraXml);
  const observed: Inputs = {
    ...observeParts(defined, live, { inputs, imported, capabilities: vm.host.capabilities }),
    name: sight.name,
    arch: platformOf(defined).arch,
    nics,
    autostart,
    running: state === "shutoff" ? false : state === "running" || inputs.running === false,
    // Nothing records which image a disk came from, so a crashed create's disks cannot be vouched for.
    ...((imported || !isFirstLook) && {
      disks,
      extraXml: inputs.extraXml && observeExtra(defined, inputs.extraXml, respelled),
    }),
  };
  const addresses = await presentAddresses(vm, sight, ledger, outputs);
  const memory = { ...memoryOf(outputs), __respelled: inputs.extraXml ? respelled : undefined };
  return {
    observed: ledger.building ? { name: sight.name } : observed,
    outputs: { ...outputsOf(vm.uuid, sight, ledger, inputs, addresses), ...memory },
    unhealthy: troubleWith(ledger, lost, strayMaximumMiB(defined, imported)),
  };
}

export async function read(host: Host, known: Known): Promise<Observation<Inputs, Outputs> | undefined> {
  const seen = await observe(new Vm(host, known.id, known.name), known).catch(ignoring("noDomain"));
  const left = seen ? [] : ownVolumes(ledgerOf(undefined, known.outputs.__holdings, false));
  if (left.length > 0) {
    host.operation.warn(
      `The VM has been undefined. What is left of its volumes is yours to delete: ${left.join(", ")}.`,
    );
  }
  return seen;
}
