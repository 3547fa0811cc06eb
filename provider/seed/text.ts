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
 * are not indented. With `json`, a later key replaces an earlier one, as in PyYAML.
 */
function parse(text: string): unknown {
  return load(withoutByteOrderMark(text), { json: true, schema: SCHEMA });
}

/** Why the text is not a YAML map, if it is not. */
export function yamlMapProblem(text: string): string | undefined {
  try {
    return isRecord(parse(text) ?? {}) ? undefined : 'must be a YAML map. Write "key: value" lines.';
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const mark = error.mark as YAMLException["mark"] | undefined;
    const where = mark ? ` at line ${mark.line + 1}, column ${mark.column + 1}` : "";
    // Where a reason quotes the text, which may be secret, it does so at its end.
    return `is not valid YAML${where}: ${error.reason.replace(/ ?["!:].*/s, "")}.`;
  }
}

/** The top-level keys that have nothing after them, in text that is a valid map. */
export function emptyKeys(text: string): string[] {
  return Object.entries(parse(text) ?? {}).flatMap(([key, value]) => (value === null ? [key] : []));
}
