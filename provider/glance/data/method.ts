/** Which way an image's data takes into Glance. */
import { type ImageSummary, isUrl } from "../../images";
import type { Digest } from "../../images/checksum";
import { hasCredentials, hasUserInfo } from "../../images/source";
import { InputError } from "../../lifecycle/errors";
import type { Inputs, Method, InputsWithLocation } from "../fields";

export const isFetchedByGlance = (method?: Method): boolean => method === "web-download" || method === "task";

const USE_AUTO = 'Leave method out, or set it to "auto".';

/** Refuses a method that cannot do what the other inputs ask. */
export function checkMethod({ method, location, stores = [] }: Inputs, summary?: ImageSummary): void {
  const refuse = (problem: string) => {
    throw new InputError("method", `"${method}" ${problem}. ${USE_AUTO}`);
  };
  if (method === "task" && stores.length > 0) refuse("cannot choose stores");
  if (method === "upload" && new Set(stores).size > 1) refuse("fills only one store");
  if (!isFetchedByGlance(method) || location === undefined) return;
  if (!isUrl(location)) refuse("takes only http and https URLs");
  if (hasUserInfo(location)) refuse("cannot log in to the server with a URL's user and password");
  if (summary?.compression) refuse(`would store this ${summary.compression} file still compressed`);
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
  { location }: InputsWithLocation,
  summary: ImageSummary,
  digest: Digest | undefined,
  offered: string[],
): boolean {
  // Glance keeps the URL in a task that the whole project can read. It computes MD5 and SHA-512.
  const isPublicUrl = isUrl(location) && !hasCredentials(location);
  return (
    offered.includes("web-download") && isPublicUrl && !summary.compression && digest?.algorithm !== "sha256"
  );
}
