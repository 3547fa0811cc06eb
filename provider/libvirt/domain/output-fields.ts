/** One descriptor for each of a VM's outputs, and what a preview can prove of them from state alone. */
import type { Output, OutputFields } from "../../lifecycle/fields";
import { hasUnknown, UNKNOWN } from "../../lifecycle/paths";
import { seedMethod } from "../../seed";
import { withUnknowns } from "./disks/diff";
import { namedDisks } from "./disks/list";
import { hasOtherImage } from "./disks/rebuild";
import { type InputName, type Inputs, type Nic, type Outputs, STORED } from "./fields";
import { keptMacs } from "./nics";
import { connectionTo } from "./outputs";
import { SEED_INPUTS } from "./seed";

type Previewed = Parameters<NonNullable<Output<Inputs, Outputs>["afterUpdate"]>>[0];

/** Whether the list, or a whole entry of it, is not known yet. */
const hasUnknownEntry = (list: unknown) => [list].flat().includes(UNKNOWN);

/** A change of these writes `extraXml` again. */
const WRITE_EXTRA_XML: InputName[] = ["extraXml", "machine", "cpuMode"];

const cardsIn = ({ extraXml }: Inputs): string[] => extraXml?.match(/<interface\b/g) ?? [];

function listedMacs({ existing, given }: Previewed, managed: string[]): string[] {
  const [before, nics] = [existing.inputs.nics ?? [], (given.nics ?? []) as Nic[]];
  // State does not say which card a NIC has once one is missing, and an unknown MAC may be that of any.
  const canMatch =
    !existing.imported && before.length === managed.length && !nics.some(({ mac }) => mac === UNKNOWN);
  const kept = canMatch ? keptMacs(before, managed, nics) : [];
  const hasUnknownSource = nics.some(({ network, bridge, direct }) => hasUnknown([network, bridge, direct]));
  return nics.map(({ mac, network, bridge, direct }, index) => {
    const old = before[index];
    // A NIC on an unknown network may take the card of any other that has moved.
    const isInPlace =
      old?.network === network &&
      old?.bridge === bridge &&
      old?.direct?.device === direct?.device &&
      kept[index] === managed[index];
    return mac?.toLowerCase() ?? (isInPlace || !hasUnknownSource ? kept[index] : undefined) ?? UNKNOWN;
  });
}

function macsAfter(change: Previewed): unknown {
  const { existing, inputs, changed, unknown, given } = change;
  const { macs = [], [STORED.managed]: devices } = existing.outputs;
  if (!devices || hasUnknownEntry(given.nics) || unknown.has("extraXml")) return UNKNOWN;
  // A card that `extraXml` gives up may be one that it shared with `nics`.
  if (changed.has("extraXml") && cardsIn(existing.inputs).length > 0) return UNKNOWN;
  const managed = devices.macs.filter((mac) => macs.includes(mac));
  const listed = changed.has("nics") ? listedMacs(change, managed) : managed;
  const others = macs.filter((mac) => !managed.includes(mac) && !listed.includes(mac));

  const extraCards = cardsIn(inputs);
  const writesExtraCards = extraCards.length > 0 && WRITE_EXTRA_XML.some((input) => changed.has(input));
  const mayAdopt = changed.has("nics") && (existing.imported || hasUnknown(given.nics));
  return [
    ...listed,
    ...(writesExtraCards || mayAdopt ? [...others, ...extraCards].map(() => UNKNOWN) : others),
  ];
}

function diskPathsAfter({ existing, inputs, changed, given }: Previewed): unknown {
  const { diskPaths = [], [STORED.managed]: devices } = existing.outputs;
  if (!devices || hasUnknownEntry(given.disks) || changed.has("uri")) return UNKNOWN;
  const before = namedDisks(existing.inputs);
  const listed = namedDisks(withUnknowns(inputs, { given })).map((disk) => {
    const old = before.find(({ name, volume }) => name === disk.name && volume === disk.volume);
    const record = devices.disks.find(({ name }) => name === disk.name);
    // Beneath a snapshot, or detached, a disk is not listed by its own path.
    if (!old || !record || !diskPaths.includes(record.path) || hasOtherImage(old, disk, record))
      return UNKNOWN;
    const isByPool = disk.volume !== undefined && !disk.volume.includes("/");
    return isByPool && old.pool !== disk.pool ? UNKNOWN : record.path;
  });
  const others = diskPaths.filter((path) => !devices.disks.some((record) => record.path === path));
  return [...listed, ...others.map(() => UNKNOWN)];
}

/** A new seed keeps a key that was generated, but may bring one of the program's. */
function minionPublicKeyAfter({ existing, inputs, changed, unknown }: Previewed): unknown {
  const { minionPublicKey, [STORED.minionKey]: privateKey } = existing.outputs;
  if (SEED_INPUTS.some((input) => unknown.has(input)) || unknown.has("onSeedChange")) return UNKNOWN;
  const method = seedMethod(inputs);
  const reseeds = inputs.onSeedChange === "reseed" && SEED_INPUTS.some((input) => changed.has(input));
  const mayRebuild =
    method === "qemu-nbd" &&
    changed.has("disks") &&
    (inputs.onImageChange === "rebuild" || unknown.has("onImageChange"));
  if (!reseeds && !mayRebuild) return minionPublicKey;
  if (!inputs.saltMinion || method === "none") return undefined;
  const mayBringKey = inputs.saltMinion.privateKey !== undefined || inputs.cloudInit?.userData !== undefined;
  return privateKey !== undefined && !mayBringKey ? minionPublicKey : UNKNOWN;
}

/** The address is the guest's to choose, but a VM that had one and still runs is the same machine at some address. */
function connectionAfter({ existing, inputs, changed, unknown }: Previewed): unknown {
  const losesNics = changed.has("nics") && !inputs.nics?.length;
  const mayStop = inputs.running === false || unknown.has("running");
  if (!existing.outputs.connection || losesNics || mayStop) return UNKNOWN;
  const connection = connectionTo(existing.id, UNKNOWN, inputs);
  return unknown.has("user") || unknown.has("seed") || unknown.has("ignition")
    ? { ...connection, user: UNKNOWN }
    : connection;
}

export const outputs: OutputFields<Inputs, Outputs> = {
  name: {
    stableUnless: ["name"],
    afterUpdate: ({ inputs, unknown }) => (unknown.has("name") ? UNKNOWN : inputs.name),
  },
  state: {},
  ipAddress: {},
  addresses: {},
  macs: { from: ["nics"], stableUnless: ["nics", ...WRITE_EXTRA_XML], afterUpdate: macsAfter },
  diskPaths: { from: ["name", "pool", "disks"], stableUnless: ["disks", "uri"], afterUpdate: diskPathsAfter },
  restartPending: {},
  minionPublicKey: { stableUnless: [...SEED_INPUTS, "disks"], afterUpdate: minionPublicKeyAfter },
  connection: { from: ["user"], afterUpdate: connectionAfter },
  [STORED.managed]: { from: ["name", "pool", "disks", "nics"] },
  [STORED.incomplete]: {},
  [STORED.minionKey]: { secret: (values) => values[STORED.minionKey] !== undefined },
  [STORED.rewrittenXml]: {},
  [STORED.hasUnrecordedSeed]: {},
};
