/** What a preview can find out, from the cloud and from the start of the source. */
import { asInputError, isUrl } from "../images";
import type { Digest } from "../images/checksum";
import { findLocal, localDigests } from "../images/local";
import { verify } from "../images/verify";
import type { Check, Context, KnownInputs } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { hasStatus, type Session } from "../openstack";
import { Glance } from "./api";
import { chooseFormats } from "./data/formats";
import { checkMethod, checkOffered, tasksForbidden } from "./data/method";
import { examineSource, withLocation } from "./data/source";
import type { Inputs } from "./fields";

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

async function withService(
  context: Context<Session>,
  { known, unknown, olds }: KnownInputs<Inputs>,
): Promise<void> {
  const glance = new Glance(context.session);
  // An image that exists needs its source no more. If it is to be replaced, it is checked again as a new one.
  if (olds) return;
  if (!unknown.has("location")) withLocation(known);
  checkMethod(known);
  const [formats] = await Promise.all([
    glance.formats(),
    checkStores(glance, known.stores),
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

export const check: Check<Inputs, Session> = { withService };
