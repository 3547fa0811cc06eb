/** Which way an image's data takes into Glance. */
import { type ImageSummary, isUrl } from "../../images";
import type { Digest } from "../../images/checksum";
import { hasCredentials, hasUserInfo } from "../../images/source";
import { InputError } from "../../lifecycle/errors";
import type { Inputs, Method, InputsWithLocation } from "../fields";
import type { Formats } from "./formats";

export const isFetchedByGlance = (method?: Method): boolean => method === "web-download" || method === "task";

const USE_AUTO = 'Leave method out, or set it to "auto".';

/** Refuses a method that cannot do what the other inputs ask. */
export function checkMethod(
  { method, location, imageId, stores = [] }: Inputs,
  summary?: ImageSummary,
): void {
  const refuse = (problem: string) => {
    throw new InputError("method", `"${method}" ${problem}. ${USE_AUTO}`);
  };
  if (method === "task" && stores.length > 0) refuse("cannot choose stores");
  if (method === "upload" && new Set(stores).size > 1) refuse("fills only one store");
  if (!isFetchedByGlance(method) || location === undefined) return;
  if (imageId !== undefined) refuse("would use up imageId on data that is not verified yet");
  if (!isUrl(location)) refuse("takes only http and https URLs");
  if (hasUserInfo(location)) refuse("cannot log in to the server with a URL's user and password");
  if (summary?.compression) refuse(`would store this ${summary.compression} file still compressed`);
  if (summary?.encoding) refuse(`would not undo the server's Content-Encoding: ${summary.encoding}`);
}

export function checkOffered(method: Method | undefined, offered: string[]): void {
  if ((method !== "web-download" && method !== "glance-direct") || offered.includes(method)) return;
  throw new InputError("method", `this cloud does not offer "${method}". ${USE_AUTO}`);
}

export function tasksForbidden(cause: unknown): InputError {
  const problem = 'the cloud\'s policy forbids you "task", which by default is for administrators.';
  return new InputError("method", `${problem} ${USE_AUTO} That works for a plain member.`, { cause });
}

/** Whether `auto` lets Glance fetch the URL. */
export function suitsWebDownload(
  { location, imageId }: InputsWithLocation,
  summary: ImageSummary,
  digest: Digest | undefined,
  offered: string[],
): boolean {
  // Glance keeps the URL in a task that the whole project can read. It computes MD5 and SHA-512.
  const isPublicUrl = isUrl(location) && !hasCredentials(location);
  const isSentAsItIs = !summary.compression && !summary.encoding;
  return (
    offered.includes("web-download") &&
    isPublicUrl &&
    isSentAsItIs &&
    digest?.algorithm !== "sha256" &&
    imageId === undefined
  );
}

export type UploadMethod = "upload" | "glance-direct";
export type UploadMethods = [UploadMethod, ...UploadMethod[]];

/**
 * Only an import passes through the plugin that converts images, and Glance does not say whether it has that.
 * Where it does, as on Ceph, it makes them raw, and leaves an ISO as it is.
 */
export const mayBeConverted = ({ disk, container }: Formats): boolean =>
  container === "bare" && disk !== "raw" && disk !== "iso";

/** The ways through this machine, best first. */
export function uploadMethods(
  { method, stores = [] }: Inputs,
  offered: string[],
  prefersImport: boolean,
): UploadMethods {
  if (method === "upload" || method === "glance-direct") return [method];
  if (new Set(stores).size > 1) return ["glance-direct"];
  if (!offered.includes("glance-direct")) return ["upload"];
  return prefersImport ? ["glance-direct", "upload"] : ["upload", "glance-direct"];
}
