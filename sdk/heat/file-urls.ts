/** Resolves the paths and URLs in a template, and fetches what they name. */
import { existsSync } from "node:fs";
import { dirname, isAbsolute, posix, resolve } from "node:path";
import { unescape } from "node:querystring";
import { fileURLToPath, pathToFileURL } from "node:url";
import { MAX_FILE_BYTES, tooLarge } from "../../provider/formats/text";
import { ConnectionError, readBody, request } from "../../provider/http";
import { readBytes } from "../files/text-file";

const FETCH_SECONDS = 60;

const isLocal = (location: URL) => location.protocol === "file:";
const hasScheme = (reference: string) => /^[a-z][a-z\d+.-]*:\/\//i.test(reference);

export const isRelative = (reference: string): boolean => !hasScheme(reference) && !isAbsolute(reference);

/** Stands for the program in `locate`: what it names is relative to its folder. */
export const programLocation = (): URL => pathToFileURL("Pulumi.yaml");

function localPath(reference: string, from: URL): string {
  const literal = resolve(dirname(fileURLToPath(new URL("file", from))), reference);
  if (!reference.includes("%") || existsSync(literal)) return literal;
  // The openstack client takes every reference for a URL, so templates written for it may hold escapes.
  try {
    return fileURLToPath(new URL(reference, from));
  } catch {
    return literal;
  }
}

export function locate(reference: string, from: URL): URL {
  if (isLocal(from) && !hasScheme(reference)) return pathToFileURL(localPath(reference, from));
  if (!URL.canParse(reference, from.href)) throw new Error("the URL is not valid.");
  const location = new URL(reference, from);
  if (!["file:", "http:", "https:"].includes(location.protocol)) {
    throw new Error(`${location.protocol} URLs cannot be read. Use a path, or http or https.`);
  }
  if (isLocal(location) && !isLocal(from)) {
    throw new Error("a file from a server may not ask for a local file. Pass it in files.");
  }
  return location;
}

/** Without the password and query, either of which may be a credential. */
export function publicUrl({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname}`;
}

export function describe(location: URL): string {
  return isLocal(location) ? fileURLToPath(location) : publicUrl(location);
}

/** The way to `location` from the folder that holds `anchor`. */
export function relativeName(location: URL, anchor: URL): string {
  const pathOf = (url: URL) => unescape(url.pathname);
  return posix.relative(pathOf(new URL(".", anchor)), pathOf(location));
}

async function download(url: URL): Promise<Buffer> {
  const failure = (reason: string) => new Error(`${describe(url)} could not be fetched (${reason}).`);
  try {
    const { status, body } = await request({ url, followRedirects: true, timeoutSeconds: FETCH_SECONDS });
    const { bytes, complete } = await readBody(body, MAX_FILE_BYTES);
    if (status >= 300) throw failure(`HTTP ${status}`);
    if (!complete) throw new Error(tooLarge(describe(url)));
    return bytes;
  } catch (error) {
    throw error instanceof ConnectionError ? failure(error.message) : error;
  }
}

export async function fetchBytes(location: URL): Promise<Buffer> {
  return isLocal(location) ? readBytes(fileURLToPath(location)) : download(location);
}
