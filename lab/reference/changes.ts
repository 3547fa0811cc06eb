/** What a change to an input does, in a word or two. */
import type { AnyDefinition } from "../../provider/lifecycle/definition";
import type { ChangeKind } from "../../provider/lifecycle/fields";
import type { Field } from "./fields";

const EFFECTS: Record<ChangeKind, string> = {
  state: "state only",
  connection: "state only",
  location: "replaces",
  update: "updates",
  replace: "replaces",
};

/** How a doc comment warns of a replacement that the table of fields is too coarse to show. */
const BOLD_WARNING = /\*\*[^*]*\breplaces\b[^*]*\*\*/;

const STATE_ONLY = /\bupdates only state\b/;

/** A nested field does what its input does, unless it says otherwise. */
export function changeOf(
  className: string,
  definition: AnyDefinition,
  { path, text }: Pick<Field, "path" | "text">,
): string {
  const input = path.replace(/\W.*/, "");
  const field = definition.fields[input];
  if (!field) {
    throw new Error(`${className}.${input} has no descriptor.`);
  }
  if (field.subjectTo) return `by \`${field.subjectTo}\``;
  if (path !== input && STATE_ONLY.test(text)) return EFFECTS.state;
  const change = EFFECTS[field.change];
  if (path === input && change === EFFECTS.replace && !/\breplaces\b/.test(text)) {
    throw new Error(`The doc comment of ${className}.${input} must say that a change replaces.`);
  }
  return BOLD_WARNING.test(text) ? EFFECTS.replace : change;
}
