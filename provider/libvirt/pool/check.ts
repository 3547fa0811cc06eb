import type { Check, KnownInputs } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { findPool } from "../storage";
import { findSecret, unsupportedTypes } from "./api";
import { type Inputs, type InputsWithDefaults, type Source, SOURCE_NAME } from "./fields";
import { isMarked } from "./mark";
import { folderOf } from "./xml";

type Keys = (keyof Source)[];

const SOURCES: Record<InputsWithDefaults["type"], { takes: Keys; needs: Keys }> = {
  dir: { takes: [], needs: [] },
  logical: { takes: ["name", "devices"], needs: [] },
  netfs: { takes: ["host", "dir"], needs: ["host", "dir"] },
  zfs: { takes: ["name", "devices"], needs: [] },
  rbd: { takes: ["name", "hosts", "username", "key", "secretUuid"], needs: ["hosts"] },
};

/** An imported pool may leave out its type, and with it all that follows from one. */
function checkKeys({ known: { type, path, source = {} }, given, olds }: KnownInputs<Inputs>): void {
  if (source.key !== undefined && source.secretUuid !== undefined)
    throw new InputError("source.secretUuid", "cannot be set with source.key. Leave one out.");
  if (type === undefined || (olds && given.type === undefined)) return;
  if (path !== undefined && type !== "dir" && type !== "netfs")
    throw new InputError("path", `a pool of type ${type} has no folder of your choosing. Use source.name.`);
  const { takes } = SOURCES[type];
  const extra = (Object.keys(source) as Keys).find((key) => !takes.includes(key));
  if (extra === undefined) return;
  const fix = takes.length > 0 ? `It takes ${takes.join(", ")}.` : "Set type, or leave out source.";
  throw new InputError(["source", extra], `is not for a pool of type ${type}. ${fix}`);
}

function checkIsComplete({ known: { name, type = "dir", source = {} }, unknown }: KnownInputs<Inputs>): void {
  if (unknown.has("type") || unknown.has("source")) return;
  const { takes, needs } = SOURCES[type];
  const missing = needs.find((key) => source[key] === undefined);
  if (missing) throw new InputError(["source", missing], `is required for a pool of type ${type}.`);
  if (source.username === undefined && (source.key ?? source.secretUuid) !== undefined)
    throw new InputError("source.username", "is required with a key. Name the Ceph user that it belongs to.");
  if (source.username !== undefined && (source.key ?? source.secretUuid) === undefined)
    throw new InputError("source.key", "is required with source.username. Set it, or source.secretUuid.");
  if (!takes.includes("name") || source.name !== undefined || unknown.has("name")) return;
  if (name === undefined ? !source.devices?.length : !SOURCE_NAME.test(name))
    throw new InputError("source.name", "is required. Name the volume group, zpool or Ceph pool.");
}

export const check: Check<Inputs, Host> = {
  inputs: (_operation, inputs) => checkKeys(inputs),

  async withService(context, given) {
    const { session: host } = context;
    const { known, unknown, olds } = given;
    if (olds) return;
    checkIsComplete(given);
    if ((await unsupportedTypes(host)).includes(known.type)) {
      throw new InputError(
        "type",
        `${host.location.label} has no driver for ${known.type} pools. Install the package ` +
          `libvirt-daemon-driver-storage-${known.type} there, and restart the daemon.`,
      );
    }
    const { secretUuid } = known.source ?? {};
    if (secretUuid !== undefined && !(await findSecret(host, secretUuid)))
      throw new InputError(
        "source.secretUuid",
        `${host.location.label} has no such secret. Check it, or give source.key.`,
      );
    const folder = unknown.size === 0 ? folderOf(known) : undefined;
    const holder = folder === undefined ? undefined : await findPool(host, folder);
    // Only a warning, since it may be the very pool that this one replaces.
    if (holder && !isMarked(holder.ref.uuid))
      context.warn(`The pool "${holder.name}" has this storage, and only one can.`);
  },
};
