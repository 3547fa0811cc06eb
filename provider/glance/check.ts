/** What a preview can find out, from the cloud and from the start of the source. */
import { asInputError, isUrl } from "../images";
import type { Digest } from "../images/checksum";
import { findLocal, localDigests } from "../images/local";
import { verify } from "../images/verify";
import { readKeys } from "../images/openpgp";
import type { Check, Context, KnownInputs } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import { NONCE_LABEL } from "../lifecycle/marks";
import type { Operation } from "../lifecycle/operation";
import { changedSince, hasStatus, type Session } from "../openstack";
import { Glance } from "./api";
import { chooseFormats } from "./data/formats";
import { checkMethod, checkOffered, tasksForbidden } from "./data/method";
import { examineSource, withLocation } from "./data/source";
import { usedIdError } from "./errors";
import type { Inputs } from "./fields";
import { checkMemberLogins } from "./members";

async function verifyLocal(location: string, digest: Digest, operation: Operation): Promise<void> {
  verify(location, digest, await localDigests(await findLocal(location), digest.algorithm, operation));
}

function checkFormat(field: string, value: string | undefined, allowed: string[] | undefined): void {
  if (value === undefined || !allowed || allowed.includes(value)) return;
  throw new InputError(
    field,
    `this cloud does not take the format ${value}. It takes ${allowed.join(", ")}.`,
  );
}

async function checkStores(glance: Glance, wanted: string[] = []): Promise<void> {
  if (wanted.length === 0) return;
  const writable = (await glance.stores()).filter((store) => String(store["read-only"]) !== "true");
  const names = writable.map(({ id }) => id);
  const index = wanted.findIndex((name) => !names.includes(name));
  if (index < 0) return;
  const fix =
    names.length > 0 ? `Choose from ${names.join(", ")}` : "It has no choice of stores: leave stores out";
  throw new InputError(["stores", index], `this cloud has no store "${wanted[index]}" to write to. ${fix}.`);
}

async function checkAllowed(glance: Glance, { method }: Inputs): Promise<void> {
  if (method === "web-download" || method === "glance-direct")
    checkOffered(method, await glance.importMethods());
  if (method !== "task") return;
  await glance.recentTasks(1).catch((error: unknown) => {
    throw hasStatus(error, 403) ? tasksForbidden(error) : error;
  });
}

/** An image with our mark may be an interrupted run's, which only a create can tell. */
async function checkIdIsFree(glance: Glance, { imageId }: Inputs): Promise<void> {
  const holder = imageId === undefined ? undefined : await glance.image(imageId.toLowerCase());
  if (holder && !(NONCE_LABEL in holder)) throw usedIdError(holder.id);
}

function checkCombinations(_: Operation, { known, unknown }: KnownInputs<Inputs>): void {
  const { checksum = "", location = "", track, imageId, members = [], visibility = "shared" } = known;
  for (const input of ["track", "checksumSignature"] as const) {
    if (known[input] && !unknown.has("checksum") && !isUrl(checksum))
      throw new InputError(input, "needs a checksum file. Set checksum to its URL.");
  }
  if (track && !unknown.has("location") && !isUrl(location))
    throw new InputError("track", "needs a URL as location. A local file's content is followed without it.");
  if (track && imageId !== undefined)
    throw new InputError("track", "gives each new image a new id. Leave imageId out.");
  if (members.length > 0 && visibility !== "shared")
    throw new InputError(
      "members",
      `only a shared image has members, and visibility is "${visibility}". Set it to "shared".`,
    );
}

async function withService(
  context: Context<Session>,
  { known, unknown, olds }: KnownInputs<Inputs>,
): Promise<void> {
  const glance = new Glance(context.session);
  const changed = changedSince(olds, known);
  await Promise.all([
    checkStores(glance, changed.stores),
    checkMemberLogins(context, changed.members),
    changed.checksumSignature && readKeys(changed.checksumSignature.key),
  ]);
  // An image that exists needs its source no more. If it is to be replaced, it is checked again as a new one.
  if (olds) return;
  if (!unknown.has("location")) withLocation(known);
  checkMethod(known);
  const [formats] = await Promise.all([
    glance.formats(),
    checkIdIsFree(glance, known),
    checkAllowed(glance, known),
  ]);
  checkFormat("diskFormat", known.diskFormat, formats.disk);
  checkFormat("importFromFormat", known.importFromFormat, formats.disk);
  checkFormat("containerFormat", known.containerFormat, formats.container);
  const needed = ["location", "method", "diskFormat", "containerFormat", "importFromFormat"] as const;
  if (needed.some((field) => unknown.has(field))) return;

  const inputs = withLocation(known);
  const { summary, digest } = await examineSource(inputs, context);
  if (summary.format) checkFormat("location", chooseFormats(inputs, summary.format).disk, formats.disk);
  if (digest && !isUrl(inputs.location))
    await asInputError("checksum", verifyLocal(inputs.location, digest, context));
}

export const check: Check<Inputs, Session> = { inputs: checkCombinations, withService };
