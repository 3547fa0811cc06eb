import type { CreateContext } from "../lifecycle/definition";
import type { Session } from "../openstack";
import { Glance } from "./api";
import { fillImage } from "./data/fill";
import { NewImage } from "./data/new-image";
import { withLocation } from "./data/source";
import type { Inputs, Outputs } from "./fields";
import { OWNER_NOTE, outputsOf } from "./read";
import { isKept, labelsForNew, SERIES_LABEL } from "./series/labels";
import { prune } from "./series/kept";
import { applyUpdate } from "./update";

export const autoName = (logicalName: string, suffix: string): string =>
  `${logicalName.slice(0, 240)}-${suffix}`;

/** What is set only once the data is verified. */
const SET_LAST = new Set(["protected", "deactivated", "members"] as const);

export async function create(context: CreateContext<Session, Outputs>, inputs: Inputs): Promise<Outputs> {
  const { session, replacedId, mark } = context;
  const known: Partial<Outputs> = {};
  const record = (outputs: Partial<Outputs>) => context.record(Object.assign(known, outputs));
  const replaced = replacedId === undefined ? undefined : await new Glance(session).image(replacedId);
  const labels = labelsForNew(inputs, mark, replaced);
  record({ __series: labels[SERIES_LABEL] });
  if (inputs.owner !== undefined) await context.note(OWNER_NOTE, inputs.owner);

  const image = await fillImage(new NewImage({ ...context, record }, withLocation(inputs), labels));
  record({ __verified: true });
  const existing = { id: image.id, name: context.name, inputs, outputs: known, imported: false };
  const changed = new Set([...SET_LAST].filter((input) => inputs[input] !== undefined));
  const outputs = outputsOf(
    await applyUpdate(context, { existing, inputs, changed, repair: false, failedUpdates: [] }, image),
    known,
  );
  // Under `deleteBeforeReplace` no delete is left to come.
  if (replaced && isKept(replaced)) await prune(context, { ...existing, outputs }, inputs.keep);
  return outputs;
}
