/** Turns the guest's settings into cloud-config, and merges a user's object over it. */

import { posix } from "node:path";
import { type Mapping, deepMerge } from "../formats/merge";
import { isRecord } from "../lifecycle/paths";
import {
  HAS_SALT,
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

/** The lists that are generated. The user's own items come after ours, so theirs win. */
export const JOINED_LISTS = ["ssh_authorized_keys", "users", "write_files", "bootcmd", "runcmd"];

/** Runs the script in its first argument. As a `bootcmd`, it comes before any file is written. */
const RUN_INSTALLER = `${HAS_SALT} || { mkdir -p ${posix.dirname(INSTALLER_PATH)} && (umask 077 && printf %s "$1" >${INSTALLER_PATH}) && chmod 700 ${INSTALLER_PATH} && ${INSTALLER_PATH}; }`;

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
  // A `users` list without "default" would leave the keys with no account to go to.
  const mayListUsers =
    typeof userData === "string" ? !userData.startsWith("#!") : Array.isArray(userData?.users);
  return {
    ...(user && { user: { name: user } }),
    ...(user === "root" && { disable_root: false }),
    ...(sshKeys.length > 0 && { ssh_authorized_keys: sshKeys }),
    ...(sshKeys.length > 0 && !user && mayListUsers && { users: ["default"] }),
  };
}

function joined(generated: Mapping, userData: Mapping): Mapping {
  const merged = deepMerge(generated, userData);
  for (const key of JOINED_LISTS) {
    const [ours, theirs] = [generated[key], userData[key] ?? []];
    if (Array.isArray(ours)) {
      const own: unknown[] = [theirs].flat();
      merged[key] = [...(ours as unknown[]).filter((item) => !own.includes(item)), ...own];
    }
  }
  return merged;
}

/**
 * The guest's settings as cloud-config, with `userData` over them if it is an object.
 *
 * cloud-init's Salt module writes nothing unless it can first install the package. So the minion's
 * files are always written directly too, and with `install: false` the module is left out.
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

  const section = deepMerge(minionSection(guest.saltMinion, guest.hostname, key), ownSection(own));
  const script = installScript(guest.saltMinion);
  generated.write_files = [...minionFiles(section), ...guest.files].map(writtenFile);
  generated.runcmd = [START_MINION];
  if (script) {
    generated.bootcmd = [
      ["cloud-init-per", "instance", "install-salt", "sh", "-c", RUN_INSTALLER, "sh", script],
    ];
    generated.salt_minion = section;
  }
  const { salt_minion: _alreadyInSection, ...rest } = own;
  return joined(generated, rest);
}
