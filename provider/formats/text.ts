/** Turns bytes into text, and finds text that was decoded from the wrong encoding. */
import { whatwgEncoding } from "../libraries";

export const MAX_FILE_BYTES = 4 * 1024 * 1024;

export function tooLarge(source: string): string {
  return `${source} is larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB.`;
}

/** UTF-8, unless a byte-order mark says UTF-16. A byte that does not fit becomes U+FFFD. */
export function decodeText(bytes: Uint8Array): string {
  return whatwgEncoding().decode(bytes, "UTF-8");
}

export function withoutByteOrderMark(text: string): string {
  return text.replace(/^\uFEFF+/, "");
}

/** Drops a byte-order mark, and ends every line with `\n`. */
export function normalizeText(text: string): string {
  return withoutByteOrderMark(text).replace(/\r\n?/g, "\n");
}

/** `undefined` if it is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const NOT_UTF8 = "has bytes that are not UTF-8 text. Save the file as UTF-8.";

export const hasLostCharacter = (text: string): boolean => text.includes("\uFFFD");

/** For a script or a configuration file. A lost character in a `#` comment does no harm. */
export function encodingProblem(text: string): string | undefined {
  const isDamaged = (line: string) => hasLostCharacter(line) && !/^\s*#/.test(line);
  const index = normalizeText(text).split("\n").findIndex(isDamaged);
  return index < 0 ? undefined : `line ${index + 1} ${NOT_UTF8}`;
}
