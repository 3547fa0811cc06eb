/** Brings text to one spelling, whether Python, JSON, YAML, a URL or HTML has escaped it, once or several times. */
import { isUtf8 } from "node:buffer";

const ESCAPE =
  /(?:\\+x[\da-fA-F]{2})+|(?:%[\da-fA-F]{2})+|\\+(?:u[\da-fA-F]{4}|U[\da-fA-F]{8}|[bfnrtvLP_]|\n *)?|&#?\w{1,8};/g;
const ENTITIES: Record<string, string> = {
  "&amp;": "&",
  "&lt;": "<",
  "&gt;": ">",
  "&quot;": '"',
  "&apos;": "'",
};
const MAX_NESTED_ESCAPES = 3;

const character = (code: number, otherwise: string) =>
  code <= 0x10ffff ? String.fromCodePoint(code) : otherwise;

/** A backslash is dropped even where it stands for itself, so it does not matter how often it was doubled. */
function unescaped(escape: string): string {
  if (escape.startsWith("&#")) return character(Number(`0${escape.slice(2, -1)}`), escape);
  if (escape.startsWith("&")) return ENTITIES[escape] ?? escape;
  const code = escape.replace(/^\\+/, "");
  if (/^[uU]/.test(code)) return character(parseInt(code.slice(1), 16), code);
  if (!/^[x%]/.test(code)) return /^\w/.test(code) ? " " : "";
  const bytes = Buffer.from(code.replace(/[\\x%]/g, ""), "hex");
  return bytes.toString(isUtf8(bytes) ? "utf8" : "latin1");
}

const STEPS: (readonly [RegExp, (found: string) => string])[] = [
  ...Array.from({ length: MAX_NESTED_ESCAPES }, () => [ESCAPE, unescaped] as const),
  // YAML folds lines and doubles quotes, and a URL's query has `+` for a space.
  [/[\s+\b]{2,}|[^\S ]|[+\b]/g, () => " "],
  [/''+/g, () => "'"],
];

/** Only for comparing with other normalized text, since it loses some characters. */
export function normalize(text: string): string {
  return STEPS.reduce((result, [pattern, replace]) => result.replace(pattern, replace), text);
}

export interface Normalized {
  text: string;
  /** For each of its characters, the part of the original that it stands for. */
  origins: [start: number, end: number][];
}

export function normalizeWithOrigins(original: string): Normalized {
  let text = original;
  let origins = Array.from({ length: text.length }, (_, at): [number, number] => [at, at + 1]);
  for (const [pattern, replace] of STEPS) {
    const parts: Normalized["origins"][] = [];
    let done = 0;
    text = text.replace(pattern, (found: string, at: number) => {
      const replacement = replace(found);
      const origin: [number, number] = [origins[at]?.[0] ?? 0, origins[at + found.length - 1]?.[1] ?? 0];
      parts.push(
        origins.slice(done, at),
        Array.from({ length: replacement.length }, () => origin),
      );
      done = at + found.length;
      return replacement;
    });
    origins = [...parts, origins.slice(done)].flat();
  }
  return { text, origins };
}

/** The commonest ways in which a value is quoted back. */
export function spellingsOf(text: string): string[] {
  const bytes = Buffer.from(text);
  const asJson = JSON.stringify(text).slice(1, -1);
  return [text, asJson, encodeURIComponent(bytes.toString()), bytes.toString("base64")];
}
