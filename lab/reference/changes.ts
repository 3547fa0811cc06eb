/** What a change to an input does, in a word or two. */
import type { AnyDefinition } from "../../provider/lifecycle/definition";
import type { ChangeKind } from "../../provider/lifecycle/fields";
import { seedShape } from "../../provider/seed";
import type { Field } from "./fields";

const EFFECTS: Record<ChangeKind, string> = {
  state: "state only",
  connection: "state only",
  location: "replaces",
  update: "updates",
  replace: "replaces",
};

const SEED_INPUTS = Object.keys(seedShape).filter((input) => input !== "onSeedChange");

/** Inputs whose change a resource's `diff` decides, and not their descriptor. */
const EXCEPTIONS: Record<string, Record<string, string>> = {
  LibvirtDomain: {
    "disks[].clone": EFFECTS.state,
    ...Object.fromEntries(SEED_INPUTS.map((input) => [input, "by `onSeedChange`"])),
  },
};

/** How a doc comment warns of a replacement that the table of fields is too coarse to show. */
const BOLD_WARNING = /\*\*[^*]*\breplaces\b[^*]*\*\*/;

/** A nested field does what its input does, unless it says otherwise. */
export function changeOf(
  className: string,
  definition: AnyDefinition,
  { path, text }: Pick<Field, "path" | "text">,
): string {
  const input = path.replace(/\W.*/, "");
  const exception = EXCEPTIONS[className]?.[path] ?? EXCEPTIONS[className]?.[input];
  if (exception) return exception;
  const field = definition.fields[input];
  if (!field) {
    throw new Error(`${className}.${input} is neither in its definition's fields nor among the EXCEPTIONS.`);
  }
  const change = EFFECTS[field.change];
  if (path === input && change === EFFECTS.replace && !/\breplaces\b/.test(text)) {
    throw new Error(`The doc comment of ${className}.${input} must say that a change replaces.`);
  }
  return BOLD_WARNING.test(text) ? EFFECTS.replace : change;
}
