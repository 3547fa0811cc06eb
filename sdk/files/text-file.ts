/** Reads text files, however an editor saved them. */
import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute } from "node:path";
import { nearest } from "./spelling";

export const MOST_FILE_BYTES = 4 * 1024 * 1024;

function whereToLook(path: string): string {
  let neighbours: string[] = [];
  try {
    neighbours = readdirSync(dirname(path));
  } catch {
    // With no folder to look in, there is no name to suggest.
  }
  const meant = nearest(
    basename(path),
    neighbours.filter((name) => name !== basename(path)),
  );
  if (meant !== undefined) return `Did you mean ${meant}?`;
  return isAbsolute(path) ? "Correct the path." : `Give its path from ${process.cwd()}.`;
}

function explain(path: string, error: unknown): unknown {
  const { code } = error as NodeJS.ErrnoException;
  const because = (problem: string) => new Error(`${path} ${problem}`, { cause: error });
  if (code === "EACCES")
    return because("may not be read by this user. Change its permissions, or read a copy.");
  return code === "ENOENT" || code === "ENOTDIR" ? because(`does not exist. ${whereToLook(path)}`) : error;
}

export function tooLarge(source: string): Error {
  return new Error(`${source} is larger than the limit of ${MOST_FILE_BYTES / 1024 / 1024} MiB.`);
}

/** Refuses a device, a pipe or a huge file without reading it. */
export function readBytes(path: string): Buffer {
  try {
    const found = statSync(path);
    if (!found.isFile()) throw new Error(`${path} is not a file.`);
    if (found.size > MOST_FILE_BYTES) throw tooLarge(path);
    return readFileSync(path);
  } catch (error) {
    throw explain(path, error);
  }
}

/** Without a byte-order mark, UTF-16 shows by the zero beside a first character that is ASCII. */
function utf16Of([first, second]: Buffer): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return undefined;
}

/** Drops a byte-order mark, and ends every line with `\n`. */
export function normalizeText(text: string): string {
  return text.replace(/^\uFEFF+/, "").replace(/\r\n?/g, "\n");
}

/** UTF-8 or UTF-16, normalized. Any other encoding would be a guess, so it is refused. */
export function decodeText(bytes: Buffer, source: string): string {
  const utf16 = utf16Of(bytes);
  const text = normalizeText(new TextDecoder(utf16 ?? "utf-8").decode(bytes));
  const bad = text.search(utf16 || isUtf8(bytes) ? /\0/ : /[\0\uFFFD]/);
  if (bad < 0) return text;
  const line = text.slice(0, bad).split("\n").length;
  throw new Error(`${source}, line ${line}: this is not UTF-8 or UTF-16 text. Save the file as UTF-8.`);
}

export function readText(path: string): string {
  return decodeText(readBytes(path), path);
}
