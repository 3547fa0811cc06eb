/** Understands user data that is given as text, as far as cloud-init's own rules go. */

import { encodingProblem, NOT_UTF8, withoutByteOrderMark } from "../formats/text";
import { parseYaml, YamlError } from "../formats/yaml-reader";
import { isRecord } from "../lifecycle/paths";

const OTHER_HEADER = /^\s*(#!|#include|#part-handler|#cloud-boothook|#upstart-job|## template: jinja)/i;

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

/** The value of YAML text that the guest will read, or why it could not be read here. */
export function guestYaml(text: string): { value?: unknown; error?: YamlError } {
  try {
    const ignoredTags = ["binary", "set", "omap", "pairs"];
    return { value: parseYaml(text, "the text", { ignoredTags }).value ?? {} };
  } catch (error) {
    if (error instanceof YamlError) return { error };
    throw error;
  }
}

/** The settings in user data that is an object or cloud-config. Those of other text are known only in the guest. */
export function ownConfig(userData: unknown): Record<string, unknown> | undefined {
  const isYaml = typeof userData === "string" && kindOf(userData) === "cloud-config";
  const config = isYaml ? guestYaml(userData).value : userData;
  return isRecord(config) ? config : undefined;
}

/** Why the guest could not read the text as a YAML map, where that is certain. */
export function yamlMapProblem(text: string): string | undefined {
  const { value, error } = guestYaml(text);
  if (error) return error.isOverLimit ? encodingProblem(text) : error.message;
  return isRecord(value) ? undefined : 'must be a YAML map. Write "key: value" lines.';
}

/** cloud-init turns a script's CRLF into LF, but does nothing about CR with no LF. */
export function lineEndWarnings(field: string, text: unknown): string[] {
  if (typeof text !== "string" || !/^\s*(#!|#cloud-boothook)[^\r\n]*\r(?!\n)/i.test(text)) return [];
  return [
    `${field} ends its lines with CR alone, so the guest cannot run it. Save the file with LF line ends.`,
  ];
}

const GZIP_AS_TEXT = "\x1f\uFFFD\x08";

/** What to do about user data that was packed for a cloud's API, as by Terraform's `cloudinit_config`. */
export function packingAdvice(text: string): string | undefined {
  const body = withoutByteOrderMark(text).replace(/\s/g, "");
  if (!/^[A-Za-z0-9+/]+={0,2}$/.test(body.slice(0, 4096))) return undefined;
  const start = Buffer.from(body.slice(0, 4096), "base64").toString();
  const isGzipped = start.startsWith(GZIP_AS_TEXT);
  if (!isGzipped && ["unrecognized", "empty"].includes(kindOf(start))) return undefined;
  return (
    `is ${isGzipped ? "gzipped and " : ""}base64-encoded, which cloud-init does not undo here, so the guest will ignore it. ` +
    "Give the plain text. With cloudinit's Config, set gzip: false and base64Encode: false."
  );
}

/** Why cloud-init could not use this text, where that is certain. */
export function userDataProblem(text: string): string | undefined {
  if (text.startsWith(GZIP_AS_TEXT))
    return "is gzipped, and was damaged by being read as text. Give the plain text.";
  if (text.includes("\0")) return NOT_UTF8;
  return kindOf(text) === "cloud-config" ? yamlMapProblem(text) : encodingProblem(text);
}
