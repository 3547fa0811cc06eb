/** Reads the files that a program names. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute } from "node:path";
import { decodeText, MAX_FILE_BYTES, normalizeText, tooLarge } from "../../provider/formats/text";
import { nearest } from "./spelling";

function fixForMissing(path: string): string {
  let siblings: string[] = [];
  try {
    siblings = readdirSync(dirname(path));
  } catch {
    // With no folder to look in, there is no name to suggest.
  }
  const meant = nearest(
    basename(path),
    siblings.filter((name) => name !== basename(path)),
  );
  if (meant !== undefined) return `Did you mean ${meant}?`;
  return isAbsolute(path) ? "Correct the path." : `Give its path from ${process.cwd()}.`;
}

function explain(path: string, error: unknown): unknown {
  const { code } = error as NodeJS.ErrnoException;
  const because = (problem: string) => new Error(`${path} ${problem}`, { cause: error });
  if (code === "EACCES")
    return because("may not be read by this user. Change its permissions, or read a copy.");
  return code === "ENOENT" || code === "ENOTDIR" ? because(`does not exist. ${fixForMissing(path)}`) : error;
}

/** Refuses a device, a pipe or a huge file without reading it. */
export function readBytes(path: string): Buffer {
  try {
    const found = statSync(path);
    if (!found.isFile()) throw new Error(`${path} is not a file.`);
    if (found.size > MAX_FILE_BYTES) throw new Error(tooLarge(path));
    return readFileSync(path);
  } catch (error) {
    throw explain(path, error);
  }
}

export function readText(path: string): string {
  return normalizeText(decodeText(readBytes(path)));
}
