/** Puts cloud-config and a user's text together as the one blob that cloud-init reads. */

import { createHash } from "node:crypto";
import type { Mapping } from "../formats/merge";
import { withoutByteOrderMark } from "../formats/text";
import { toYaml } from "../formats/yaml-writer";
import { kindOf, mentionsMime } from "./text";

/** Merges a part into those before it: their values stay, maps merge, and its list items go first. */
const UNDER_EARLIER_PARTS = "dict(no_replace,recurse_list)+list(prepend)";

/** Base64, since cloud-init mangles a part that holds anything but ASCII. */
function part(headers: string[], text: string): string {
  const lines =
    Buffer.from(text)
      .toString("base64")
      .match(/.{1,76}/g) ?? [];
  return [...headers, "Content-Transfer-Encoding: base64", "", ...lines].join("\n");
}

function multipart(parts: string[]): string {
  const boundary = createHash("sha256").update(parts.join()).digest("hex").slice(0, 40);
  const body = parts.map((text) => `--${boundary}\n${text}\n`).join("");
  return `Content-Type: multipart/mixed; boundary="${boundary}"\nMIME-Version: 1.0\n\n${body}--${boundary}--\n`;
}

/**
 * The text's `users` may be a map or a line of names, which a list does not merge with, and only the guest can look
 * into a template. Each of these parts adds "default" to one of those forms, and leaves the others alone.
 */
const DEFAULT_USER_PARTS = [
  ["dict(no_replace)", "{default: true}"],
  ["dict(no_replace,recurse_str)+str(append)", '",default"'],
].map(([merge, users]) =>
  part(["Content-Type: text/cloud-config", `Merge-Type: ${merge}`], `#cloud-config\nusers: ${users}\n`),
);

function partThatRemoves(key: string): string {
  return part(["Content-Type: text/cloud-config-jsonp"], JSON.stringify([{ op: "remove", path: `/${key}` }]));
}

/**
 * Either one alone goes as it is. Together they are a multipart message, in which the text wins.
 * @param replacedKeys Keys of the text that `config` has taken over, and that cloud-init must not act on.
 */
export function userDataBlob(config: Mapping, ownText = "", replacedKeys: string[] = []): string {
  // cloud-init looks for its headers at the very start.
  const text = withoutByteOrderMark(ownText);
  const kind = kindOf(text);
  const yaml = `#cloud-config\n${toYaml(config)}`;
  const yamlPart = part(["Content-Type: text/cloud-config", `Merge-Type: ${UNDER_EARLIER_PARTS}`], yaml);
  if (kind === "empty") return mentionsMime(yaml) ? multipart([yamlPart]) : yaml;

  // cloud-init tells the real type of a text/plain part from its first line.
  const textPart = kind === "mime" ? text : part(["Content-Type: text/plain; charset=utf-8"], text);
  if (Object.keys(config).length > 0)
    return multipart([
      textPart,
      yamlPart,
      ...(config.users ? DEFAULT_USER_PARTS : []),
      ...replacedKeys.map(partThatRemoves),
    ]);
  return mentionsMime(text) === (kind === "mime") ? text : multipart([textPart]);
}
