/** The config that Ignition reads at the first boot of Fedora CoreOS or Flatcar. */

import { encodingProblem, NOT_UTF8, withoutByteOrderMark } from "../formats/text";
import { isRecord, UNKNOWN } from "../lifecycle/paths";
import type { GuestFile, GuestSettings } from "./settings";

/** Both systems have this account. */
export const DEFAULT_IGNITION_USER = "core";

/** Every release that reads specification 3 reads this one, and merges a later one into it. */
const VERSION = "3.0.0";

const BUTANE = "is Butane's YAML. Turn it into Ignition's JSON with `butane --strict`, and give that.";

/** Nothing if it is text that is not JSON. */
export function parseIgnition(config: unknown): unknown {
  try {
    return typeof config === "string" ? JSON.parse(withoutByteOrderMark(config)) : config;
  } catch {
    return undefined;
  }
}

export function ignitionVersion(config: unknown): unknown {
  const parsed = parseIgnition(config);
  return isRecord(parsed) && isRecord(parsed.ignition) ? parsed.ignition.version : undefined;
}

/** The guest would stop in its initramfs. */
function textModeProblem(parsed: unknown): string | undefined {
  const storage = isRecord(parsed) && isRecord(parsed.storage) ? parsed.storage : {};
  for (const key of ["files", "directories"]) {
    const isText = (one: unknown) => isRecord(one) && typeof one.mode === "string" && one.mode !== UNKNOWN;
    const index = [storage[key]].flat().findIndex(isText);
    if (index >= 0) return `has text in storage.${key}[${index}].mode. Give a number, such as 420 for 0644.`;
  }
  return undefined;
}

/** Why Ignition could not use this config, where that is certain. A parser's own message would quote the text. */
export function ignitionProblem(config: unknown): string | undefined {
  const parsed = parseIgnition(config);
  if (typeof config === "string") {
    const problem = config.includes("\0") ? NOT_UTF8 : encodingProblem(config);
    if (problem) return problem;
    if (parsed === undefined) {
      return /^variant:/m.test(withoutByteOrderMark(config))
        ? BUTANE
        : "is not valid JSON. Give the text of a .ign file, not its path. `ignition-validate` shows where a mistake is.";
    }
  }
  if (isRecord(parsed) && "variant" in parsed) return BUTANE;
  // The whole section may not be known yet.
  if (typeof ignitionVersion(parsed) === "string" || (isRecord(parsed) && parsed.ignition === UNKNOWN))
    return textModeProblem(parsed);
  return 'must name its specification, as in { ignition: { version: "3.4.0" } }.';
}

const dataUrl = (text: string) => `data:;base64,${Buffer.from(text).toString("base64")}`;

function storedFile({ path, content, mode, owner }: GuestFile) {
  const [user, group] = owner?.split(":") ?? [];
  return {
    path,
    mode,
    overwrite: true,
    contents: { source: dataUrl(content) },
    user: user && { name: user },
    group: group && { name: group },
  };
}

export const ignitionText = (config: string | object): string =>
  typeof config === "string" ? withoutByteOrderMark(config) : JSON.stringify(config);

/** The guest's settings, with the user's config for Ignition itself to merge over them. */
export function ignitionConfig(guest: GuestSettings, own: string | object | undefined): string {
  const { hostname, user = DEFAULT_IGNITION_USER, sshKeys } = guest;
  // sudo skips a file with a dot in its name.
  const sudoers = {
    path: `/etc/sudoers.d/${user.replaceAll(".", "_")}`,
    content: `${user} ALL=(ALL) NOPASSWD:ALL\n`,
    mode: 0o440,
  };
  const files = [
    { path: "/etc/hostname", content: `${hostname}\n`, mode: 0o644 },
    ...([DEFAULT_IGNITION_USER, "root"].includes(user) ? [] : [sudoers]),
    ...guest.files,
  ];
  const hasAccount = guest.user !== undefined || sshKeys.length > 0;
  return JSON.stringify({
    ignition: { version: VERSION, config: own && { merge: [{ source: dataUrl(ignitionText(own)) }] } },
    passwd: hasAccount ? { users: [{ name: user, sshAuthorizedKeys: sshKeys }] } : undefined,
    // Ignition refuses a path that is listed twice.
    storage: { files: [...new Map(files.map((file) => [file.path, storedFile(file)])).values()] },
  });
}
