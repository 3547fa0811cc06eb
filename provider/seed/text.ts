/** Understands user data that is given as text, as far as cloud-init's own rules go. */

import { DEFAULT_SCHEMA, Type, YAMLException, load } from "js-yaml";
import { isRecord } from "../lifecycle/paths";

const OTHER_HEADER = /^\s*(#!|#include|#part-handler|#cloud-boothook|#upstart-job|## template: jinja)/i;

/** cloud-init looks for its headers at the very start, and so ignores text that has this mark. */
export function withoutByteOrderMark(text: string): string {
  return text.replace(/^\uFEFF/, "");
}

/** Undoes what an editor on Windows adds, either of which stops a script from running. */
export function unixText(text: string): string {
  return withoutByteOrderMark(text).replaceAll("\r\n", "\n");
}

/** cloud-init parses any text as a message if these words come early in it. */
export function mentionsMime(text: string): boolean {
  return /mime-version:/i.test(text.slice(0, 4096));
}

export function kindOf(text: string): "cloud-config" | "mime" | "other" | "empty" | "unrecognized" {
  const body = withoutByteOrderMark(text);
  if (body.trim() === "") return "empty";
  if (/^\s*#cloud-config(?!-archive|-jsonp)/i.test(body)) return "cloud-config";
  if (OTHER_HEADER.test(body) || /^\s*#cloud-config-/i.test(body)) return "other";
  const headers = body.split(/\r?\n\r?\n/, 1)[0] ?? "";
  return /^(From |[\w-]+:)/.test(headers) && /^content-type:/im.test(headers) ? "mime" : "unrecognized";
}

/** PyYAML skips whatever is not base64 in a `!!binary`, such as the spaces of a folded line. */
const SCHEMA = DEFAULT_SCHEMA.extend(new Type("tag:yaml.org,2002:binary", { kind: "scalar" }));

/**
 * Not the `yaml` package, which refuses much that PyYAML accepts, such as a quoted command whose later lines
 * are not indented. It serves where lines and the words as typed are needed, which js-yaml does not keep.
 * With `json`, a later key replaces an earlier one, as in PyYAML.
 */
function parse(text: string): unknown {
  return load(withoutByteOrderMark(text), { json: true, schema: SCHEMA });
}

/** Text from a web page has these. As indentation, one can leave the YAML valid and become part of a key. */
function noBreakSpace(text: string): string | undefined {
  const index = text.split("\n").findIndex((line) => /^[ -]*([\w.-]+:)?\u00A0/.test(line));
  return index < 0
    ? undefined
    : `has a no-break space on line ${index + 1}. Type a plain space in its place.`;
}

/** Why the text is not a YAML map, if it is not. */
export function yamlMapProblem(text: string): string | undefined {
  try {
    const value = parse(text) ?? {};
    if (!isRecord(value)) return noBreakSpace(text) ?? 'must be a YAML map. Write "key: value" lines.';
    return Object.keys(value).some((key) => key.startsWith("\u00A0")) ? noBreakSpace(text) : undefined;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const mark = error.mark as YAMLException["mark"] | undefined;
    const where = mark ? ` at line ${mark.line + 1}, column ${mark.column + 1}` : "";
    // Where a reason quotes the text, which may be secret, it does so at its end.
    const problem = `is not valid YAML${where}: ${error.reason.replace(/ ?["!:].*/s, "")}.`;
    return [problem, noBreakSpace(text)].filter(Boolean).join(" It ");
  }
}

/** Why cloud-init could not use this text, where that is certain. */
export function userDataProblem(text: string): string | undefined {
  if (/^\uFFFD{0,2}\0?#\0/.test(text)) return "is UTF-16 that was read as UTF-8. Save the file as UTF-8.";
  return kindOf(text) === "cloud-config" ? yamlMapProblem(text) : undefined;
}

/** What to do about text whose kind is "unrecognized". */
export function headerFix(text: string): string {
  const index = text.split("\n").findIndex((line) => /^(#cloud-config|#!\/)/.test(line));
  if (index > 0) return `Remove what is above the header on line ${index + 1}.`;
  return /^\S+\.\w+$/.test(text) ? "Give the file's text, not its name." : "Add the missing first line.";
}

/** The top-level keys that have nothing after them, in text that is a valid map. */
export function emptyKeys(text: string): string[] {
  return Object.entries(parse(text) ?? {}).flatMap(([key, value]) => (value === null ? [key] : []));
}
