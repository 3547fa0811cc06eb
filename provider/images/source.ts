/** Where an image comes from, as a program writes it. Nothing here reads a file or the network. */
import { normalize, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import type { Operation } from "../lifecycle/operation";
import { childrenOf, type Path, UNKNOWN } from "../lifecycle/paths";
import { decoded } from "../lifecycle/redactor";
import { parseDigest } from "./checksum";
import { withoutSignature } from "./signatures";

export interface Source {
  /** An http(s) URL, a `file://` URL or a local path. */
  location: string;
  /** A digest of the file as published, or the URL of a file that lists it. */
  checksum?: string;
  /** The key that must have signed that file, and the signature's URL if it is a file of its own. */
  checksumSignature?: { url?: string; key: string };
  /** Takes the bytes as they are, for kernels, ramdisks and archives: nothing is decompressed. */
  verbatim?: boolean;
}

/** The source cannot be used, and trying again would not help. */
export class SourceError extends Error {}

export const isUrl = (location: string): boolean => /^https?:\/\//i.test(location);

export function localPath(location: string): string {
  return /^file:\/\//i.test(location) ? fileURLToPath(location) : location;
}

const USER_INFO = /^(https?:\/\/)([^/?#]*)@/i;
const QUERY = /\?(.+)$/s;

/** Whether a URL may hold a secret. Any query counts, since signed links keep theirs under many names. */
export function hasCredentials(location: string): boolean {
  return isUrl(location) && (USER_INFO.test(location) || QUERY.test(location));
}

export const hasUserInfo = (location: string): boolean => USER_INFO.test(location);
export const withoutUserInfo = (location: string): string => location.replace(USER_INFO, "$1");

/** A location as messages show it. */
export function redactUrl(location: string): string {
  return isUrl(location) ? withoutUserInfo(location).replace(QUERY, "?…") : location;
}

/** The paths of the URLs in `value`, at any depth, that hold credentials. */
export function urlCredentials(value: unknown, path: Path = []): Path[] {
  if (typeof value === "string") return hasCredentials(value) ? [path] : [];
  return childrenOf(value).flatMap(([key, child]) => urlCredentials(child, [...path, key]));
}

/** Covers a server that quotes only a part of the URL back. */
export function hideCredentials(
  { location, checksum = "", checksumSignature }: Source,
  operation: Operation,
): void {
  for (const url of [location, checksum, checksumSignature?.url ?? ""].filter(hasCredentials)) {
    const userInfo = USER_INFO.exec(url)?.[2];
    const password = userInfo?.slice(userInfo.indexOf(":") + 1);
    const values = QUERY.exec(url)?.[1]?.split(/[&=]/) ?? [];
    operation.hide([password, password && decoded(password), values.filter((value) => value.length >= 12)]);
  }
}

/** The path under which a checksum file may list the image. */
export function publishedPath(location: string): string {
  return isUrl(location) ? decoded(new URL(location).pathname) : localPath(location);
}

export function canonical(location: string): string {
  if (!isUrl(location)) return normalize(localPath(location));
  return URL.canParse(location) ? withoutSignature(new URL(withoutUserInfo(location))).href : location;
}

/** Whether two sources name the same bytes: a respelling, new credentials, or a move with the same checksum. */
export function sameSource(a: Source, b: Source): boolean {
  if (a.checksum === undefined || b.checksum === undefined) {
    return a.checksum === b.checksum && canonical(a.location) === canonical(b.location);
  }
  if (!isUrl(a.checksum) || !isUrl(b.checksum)) {
    const digest = parseDigest(a.checksum);
    return digest !== undefined && digest.hex === parseDigest(b.checksum)?.hex;
  }
  const fileName = ({ location }: Source) => posix.basename(publishedPath(location));
  return canonical(a.checksum) === canonical(b.checksum) && fileName(a) === fileName(b);
}

function isLocation(text: string): boolean {
  if (isUrl(text)) return URL.canParse(text);
  if (/^file:\/\//i.test(text)) return /^file:\/\/(localhost)?\//i.test(text) && !/%2f/i.test(text);
  return text !== "" && !/^\s*[a-z][a-z0-9+.-]*:\/\/|\0/i.test(text);
}

export const locationField = z
  .string()
  .refine(isLocation, "must be a valid http:// or https:// URL, or the path of a local file");

export const checksumField = z
  .string()
  .refine(
    (text) => text === UNKNOWN || (isUrl(text) ? URL.canParse(text) : parseDigest(text) !== undefined),
    'must be an MD5, SHA-256 or SHA-512 digest in hex (32, 64 or 128 digits, perhaps after "sha256:" or ' +
      "the like), or the URL of a SHA256SUMS file",
  );

export const signatureField = z.strictObject({
  url: z
    .string()
    .refine((text) => isUrl(text) && URL.canParse(text), "must be a valid http:// or https:// URL")
    .optional(),
  key: z
    .string()
    .min(1)
    .refine(
      (text) => !isUrl(text),
      "must be the key's text or the path of its file. Download it once, and check its fingerprint: a key that is fetched each time proves nothing",
    ),
});
