/** LibvirtVolume. Its id is its path. */
import { posix } from "node:path";
import type { CreateContext, Existing } from "../../lifecycle/definition";
import { InputError, TakenError } from "../../lifecycle/errors";
import { defineProvider } from "../../lifecycle/old-definition";
import { type Host, hostConnector, hostFields } from "../host";
import { autoName } from "../names";
import { LibvirtError } from "../rpc";
import {
  attachmentsOf,
  bytesOfGiB,
  checkPool,
  findPool,
  findVolume,
  growVolume,
  isSamePool,
  lookUpVolume,
  openPool,
  overlaysOn,
  type Pool,
  sizeOf,
  type Volume,
  type VolumeFormat,
} from "../storage";
import { allocate, removeVolume, volumeXml } from "../storage/volumes";
import { type Inputs, isBlank, isItsPool, type Outputs, poolSpellings, schema, shrinkProblem } from "./rules";

type Known = Existing<Inputs, Outputs>;

/** A file outlives its pool's definition, so only its pool can say that it has gone. */
async function volumeAt(host: Host, path: string): Promise<Volume | undefined> {
  const pool = await findPool(host, posix.dirname(path));
  if (pool) return findVolume(host, pool, posix.basename(path));
  throw new Error(
    `No pool holds ${posix.dirname(path)} any more, so it cannot be told whether ${path} is still there. Define a ` +
      "pool for that folder, or drop the volume from state with `pulumi state delete`.",
  );
}

/** libvirt's guess is used only once, for a volume that someone else made: a guest can sway it. */
function formatOf({ inputs, outputs, imported }: Known, volume: Volume): string {
  const guess = volume.format === "iso" ? "raw" : volume.format;
  return outputs.format ?? (imported ? guess : (inputs.format ?? guess));
}

function outputsOf(volume: Volume, format: string): Outputs {
  const { name, pool, path } = volume;
  return { name, pool, path, format, sizeBytes: sizeOf(volume, format) };
}

async function refuseIfInUse(host: Host, volume: Volume): Promise<void> {
  const [attachments, overlays] = await Promise.all([
    attachmentsOf(host, [volume.path]),
    overlaysOn(host, [volume.path]),
  ]);
  const users = [
    ...new Set(attachments.map(({ domain }) => `the VM ${domain.name}`)),
    ...overlays.map(({ path }) => `the overlay ${path}`),
  ];
  if (users.length === 0) return;
  throw new Error(
    `${volume.path} is used by ${users.join(" and ")}, so it cannot be deleted. Take it out of use first.`,
  );
}

/** A volume can carry no label. The journal's note that its name was free a moment before stands in for one. */
async function make(context: CreateContext<Host, Outputs>, pool: Pool, format: VolumeFormat, bytes: number) {
  const { session: host, name } = context;
  const refuseIfTaken = async () => {
    const holder = await findVolume(host, pool, name);
    if (holder) throw new TakenError(`The name "${name}"`, holder.path);
  };
  await refuseIfTaken();
  await context.note("path", posix.join(pool.folder ?? "", name));
  try {
    return (await allocate(host, pool, volumeXml(name, format, bytes))).key;
  } catch (error) {
    if (!(error instanceof LibvirtError)) throw error;
    await context.note("path", undefined);
    await refuseIfTaken();
    throw error;
  }
}

async function requireExisting(host: Host, path: string): Promise<Volume> {
  const volume = await volumeAt(host, path);
  if (!volume) throw new Error(`${path} no longer exists. Run \`pulumi refresh\`, then \`pulumi up\`.`);
  return volume;
}

export const provider = defineProvider<Inputs, Outputs, Host, "pool" | "format">({
  noun: "volume",
  schema,
  fields: {
    ...hostFields,
    name: "replace",
    pool: { effect: "replace", same: isSamePool },
    sizeGiB: { effect: "update", same: (a, b) => bytesOfGiB(a) === bytesOfGiB(b) },
    format: "replace",
  },
  defaults: { pool: "default", format: "qcow2" },
  connector: hostConnector(),
  autoName,
  derived: { path: ["name", "pool"], sizeBytes: ["sizeGiB"] },

  async validate({ session }, { pool }, _unknown, olds) {
    // A pool that the program leaves as it was may be a default that an imported volume is not in.
    if (pool !== undefined && (!olds || pool !== (olds.pool ?? "default")))
      await checkPool(session, pool, "pool");
  },

  compare({ outputs }, { pool, sizeGiB }, changes) {
    if (changes.get("pool") && pool !== undefined && isItsPool(pool, outputs)) changes.set("pool", "state");
    const problem = changes.get("sizeGiB") && shrinkProblem(sizeGiB, outputs.sizeBytes ?? 0);
    if (problem) changes.refuse("sizeGiB", problem);
  },

  async review({ session: host }, { existing, inputs, changed, replacing, deleteFirst }) {
    const volume = await lookUpVolume(host, existing.id);
    if (!volume) return;
    if (changed.has("pool") && inputs.pool === volume.pool) {
      throw new InputError(
        "pool",
        "is a new name for the pool that the volume is in. Run `pulumi refresh` first.",
      );
    }
    if (deleteFirst) await refuseIfInUse(host, volume);
    const problem = !replacing && shrinkProblem(inputs.sizeGiB, sizeOf(volume, formatOf(existing, volume)));
    if (problem) throw new InputError("sizeGiB", problem);
  },

  claims({ name, pool }, outputs) {
    if (name === undefined) return [];
    const pools = [...(pool === undefined ? [] : [pool]), ...poolSpellings(outputs)];
    return [...new Set(pools.map((one) => `name ${posix.join(one, name)}`))];
  },

  losses: ({ id }) => [`the data in ${id}`],

  async find({ session }, { mark, notes: { path } }) {
    const volume = path === undefined ? undefined : await lookUpVolume(session, path);
    return volume && isBlank(volume) ? [{ id: volume.path, nonce: mark.nonce }] : [];
  },

  async lookup({ session }, reference, { pool = "default" }) {
    return (await lookUpVolume(session, reference.includes("/") ? reference : posix.join(pool, reference)))
      ?.path;
  },

  async create(context, { pool: reference, format, sizeGiB }) {
    const pool = await openPool(context.session, reference, "pool");
    const path = await context.createOnce(() => make(context, pool, format, bytesOfGiB(sizeGiB)));
    context.record({ name: context.name, pool: pool.name, path, format });
    return outputsOf(await requireExisting(context.session, path), format);
  },

  async read({ session }, existing) {
    const volume = await volumeAt(session, existing.id);
    if (!volume) return undefined;
    const outputs = outputsOf(volume, formatOf(existing, volume));
    const { pool = outputs.pool } = existing.inputs;
    const observed = {
      name: outputs.name,
      pool: isItsPool(pool, outputs) ? pool : outputs.pool,
      sizeGiB: outputs.sizeBytes / 2 ** 30,
      format: outputs.format as VolumeFormat,
    };
    return { outputs, observed };
  },

  async update({ session: host }, { existing, inputs }) {
    const volume = await requireExisting(host, existing.id);
    const format = formatOf(existing, volume);
    if (format !== "qcow2" && format !== "raw") {
      throw new InputError("sizeGiB", `only qcow2 and raw volumes can grow, and this one is ${format}.`);
    }
    return outputsOf(await growVolume(host, volume, format, bytesOfGiB(inputs.sizeGiB)), format);
  },

  async delete({ session: host }, { id }) {
    const volume = await volumeAt(host, id);
    if (!volume) return;
    await refuseIfInUse(host, volume);
    await removeVolume(host, volume.ref);
  },
});
