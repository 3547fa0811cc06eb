/** Understands user data that is given as text, as far as cloud-init's own rules go. */

import { LineCounter, isMap, isScalar, parseDocument, visit } from "yaml";

const OTHER_HEADER = /^\s*(#!|#include|#part-handler|#cloud-boothook|#upstart-job|## template: jinja)/i;

/** cloud-init looks for its headers at the very start, and so ignores text that has this mark. */
export function withoutByteOrderMark(text: string): string {
  return text.replace(/^\uFEFF/, "");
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

function parse(text: string) {
  const lineCounter = new LineCounter();
  // PyYAML lets a later key replace an earlier one.
  const options = { version: "1.1", uniqueKeys: false, prettyErrors: false, lineCounter } as const;
  return {
    document: parseDocument(withoutByteOrderMark(text).replace(/\r\n?/g, "\n"), options),
    lineCounter,
  };
}

/** Why the text is not a YAML map, if it is not. The parser's own messages could quote a secret. */
export function yamlMapProblem(text: string): string | undefined {
  const { document, lineCounter } = parse(text);
  const faults = [
    ...document.errors,
    ...document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ].map(({ code, pos }) => ({ what: code.toLowerCase().replaceAll("_", " "), offset: pos[0] }));
  visit(document, {
    Alias(_key, alias) {
      if (!alias.resolve(document)) faults.push({ what: "unknown alias", offset: alias.range?.[0] ?? 0 });
    },
  });
  if (faults[0]) {
    const { line, col } = lineCounter.linePos(faults[0].offset);
    return `is not valid YAML at line ${line}, column ${col} (${faults[0].what}). Check the indentation and quotes there.`;
  }
  const { contents } = document;
  if (!contents || isMap(contents) || contents.range[0] === contents.range[1]) return undefined;
  return `must be a YAML map, but line ${lineCounter.linePos(contents.range[0]).line} starts something else. Write "key: value" lines.`;
}

/** The top-level keys of cloud-config text that have nothing after them. */
export function emptyKeys(text: string): string[] {
  const { contents } = parse(text).document;
  if (!isMap(contents)) return [];
  const isEmpty = (value: unknown) => !value || (isScalar(value) && value.value === null);
  return contents.items.filter(({ value }) => isEmpty(value)).map(({ key }) => String(key));
}
