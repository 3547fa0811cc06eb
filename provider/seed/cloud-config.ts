/** Turns the guest's settings into cloud-config, and merges a user's object over it. */

import { type Mapping, deepMerge } from "../formats/merge";
import { isRecord } from "../lifecycle/paths";
import {
  INSTALL_SALT,
  INSTALLER_PATH,
  type MinionKey,
  START_MINION,
  installScript,
  minionFiles,
  minionSection,
  ownSection,
} from "./salt";
import type { CloudInit } from "./schema";
import type { GuestFile, GuestSettings } from "./settings";
import { ownConfig } from "./text";

/** The lists that are generated. The user's own items come after ours, so theirs win. */
export const JOINED_LISTS = ["ssh_authorized_keys", "users", "write_files", "runcmd"];

/**
 * A `runcmd`, since a package that starts its service any earlier waits for cloud-init, which waits for it.
 * cloud-init sees only the status of the last command, so the trap reports a failure once the user's have run.
 */
const RUN_INSTALLER = `${INSTALL_SALT} || trap 'echo "saltMinion.install failed" >&2; exit 1' EXIT`;

function writtenFile({ path, content, mode, owner }: GuestFile): Mapping {
  // Accounts are made after the other files, and a home folder made before its account would be root's.
  const defer = owner !== undefined || path.startsWith("/home/");
  return {
    path,
    content,
    permissions: `0${mode.toString(8).padStart(3, "0")}`,
    ...(owner && { owner }),
    ...(defer && { defer }),
  };
}

function accountConfig({ user, sshKeys }: GuestSettings, userData: CloudInit["userData"]): Mapping {
  // `users` without "default" would leave the keys with no account to go to.
  const mayHaveUsers =
    typeof userData === "string" ? !userData.startsWith("#!") : userData?.users !== undefined;
  return {
    ...(user && { user: { name: user } }),
    ...(user === "root" && { disable_root: false }),
    ...(sshKeys.length > 0 && { ssh_authorized_keys: sshKeys }),
    ...(sshKeys.length > 0 && !user && mayHaveUsers && { users: ["default"] }),
  };
}

function joined(generated: Mapping, userData: Mapping): Mapping {
  const merged = deepMerge(generated, userData);
  for (const key of JOINED_LISTS) {
    const [ours, theirs] = [generated[key], userData[key] ?? []];
    // cloud-init also takes `users` as a map by name.
    if (key === "users" && ours && isRecord(theirs)) merged.users = { default: true, ...theirs };
    else if (Array.isArray(ours)) {
      const own: unknown[] = [theirs].flat();
      merged[key] = [...(ours as unknown[]).filter((item) => !own.includes(item)), ...own];
    }
  }
  return merged;
}

/**
 * The guest's settings as cloud-config, with `userData` over them if it is an object.
 *
 * cloud-init's Salt module runs before the installer can, and fails unless the package manager has Salt.
 * So it is left out, and the minion's files are written directly.
 */
export function cloudConfig(
  guest: GuestSettings,
  key: MinionKey | undefined,
  userData: CloudInit["userData"],
): Mapping {
  const own = isRecord(userData) ? userData : {};
  const generated = accountConfig(guest, userData);
  if (!guest.saltMinion) {
    if (guest.files.length > 0) generated.write_files = guest.files.map(writtenFile);
    return joined(generated, own);
  }

  const section = deepMerge(minionSection(guest.saltMinion, guest.hostname, key), ownSection(userData));
  const script = installScript(guest.saltMinion);
  const installer = script ? [{ path: INSTALLER_PATH, content: script, mode: 0o700 }] : [];
  generated.write_files = [...minionFiles(section), ...installer, ...guest.files].map(writtenFile);
  generated.runcmd = [...(script ? [RUN_INSTALLER] : []), START_MINION];
  // A section in a template or a MIME message does run the module, which must not drop these settings.
  if (typeof userData === "string" && !ownConfig(userData) && /^salt_minion:/m.test(userData)) {
    generated.salt_minion = section;
  }
  const { salt_minion: _alreadyInSection, ...rest } = own;
  return joined(generated, rest);
}
