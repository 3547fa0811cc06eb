/** What a preview can find out, from the cloud and from the start of the source. */
import { blaming, type Glimpse, isUrl, peekImage } from "../images";
import type { Digest } from "../images/checksum";
import { UnreachableError } from "../images/http";
import { findLocal, localDigests } from "../images/local";
import { hideCredentials } from "../images/source";
import { expectedDigest, verify } from "../images/verify";
import type { Context, FieldName } from "../lifecycle/definition";
import { InputError, messageOf } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { hasStatus, type Session } from "../openstack";
import { Glance } from "./api";
import { settleFormats, sourceOf } from "./formats";
import type { Inputs, Sourced } from "./schema";
import { checkMethod, checkOffered, isFetchedByGlance, tasksForbidden } from "./method";

export function withLocation<T extends Inputs>(inputs: T): T & Sourced {
  const { location } = inputs;
  if (location !== undefined) return { ...inputs, location };
  throw new InputError("location", "is required. Give the image's URL or the path of a local file.");
}

/** Only the cloud may be able to reach a URL that Glance is told to fetch. */
async function glimpseOf(inputs: Sourced, operation: Operation): Promise<Glimpse> {
  try {
    return await peekImage(sourceOf(inputs), operation);
  } catch (error) {
    if (!(error instanceof Error && error.cause instanceof UnreachableError)) throw error;
    if (!isFetchedByGlance(inputs.method) || (inputs.diskFormat ?? inputs.importFromFormat) === undefined) {
      const advice = 'If only the cloud can reach it, set method: "web-download" and diskFormat.';
      throw new InputError("location", `${messageOf(error.cause)} ${advice}`);
    }
    operation.warn(`${messageOf(error.cause)} Leaving it to Glance, with the format as declared.`);
    return {};
  }
}

/** Reads the start of the source and its checksum file, and holds the inputs to them. */
export async function survey(
  inputs: Sourced,
  operation: Operation,
): Promise<{ glimpse: Glimpse; digest?: Digest }> {
  checkMethod(inputs);
  if (isFetchedByGlance(inputs.method) && operation.isSecret(inputs.location)) {
    operation.warn(
      `location is secret, and with method "${inputs.method}" Glance keeps it in a task that others in the ` +
        "project can read. Leave method out to send the data through this machine instead.",
    );
  }
  hideCredentials(inputs, operation);
  const expected = blaming("checksum", expectedDigest(inputs, operation));
  // A source that is missing is the better explanation when both fail.
  expected.catch(() => undefined);
  const glimpse = await glimpseOf(inputs, operation);
  checkMethod(inputs, glimpse);
  settleFormats(inputs, glimpse.format);
  return { glimpse, digest: await expected };
}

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

export async function validate(
  context: Context<Session>,
  known: Inputs,
  unknown: ReadonlySet<FieldName<Inputs>>,
  olds?: Inputs,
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
  const { glimpse, digest } = await survey(inputs, context);
  if (glimpse.format) checkFormat("location", settleFormats(inputs, glimpse.format).disk, formats.disk);
  if (digest && !isUrl(inputs.location))
    await blaming("checksum", verifyLocal(inputs.location, digest, context));
}
