/** Writes the guest's settings into its root filesystem, to the same effect as cloud-init would. */

import {
  INSTALL_SALT,
  INSTALLER_PATH,
  type MinionKey,
  START_MINION,
  installScript,
  minionFiles,
  minionSection,
} from "../salt";
import type { GuestFile, GuestSettings } from "../settings";
import { ensureAccount, idsOf, withLines } from "./accounts";
import { type GuestRoot, ROOT_FILE, ROOT_FOLDER } from "./guest-root";

const INSTALL_UNIT = "install-salt-minion.service";

/** The script is removed once it has worked, so a failed one is tried again at the next boot. */
const INSTALL_UNIT_TEXT = `[Unit]
Description=Install the Salt minion
ConditionPathExists=${INSTALLER_PATH}
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
ExecStart=/bin/sh -c '${INSTALL_SALT}'
ExecStart=/bin/sh -c '${START_MINION}'
ExecStart=/bin/rm ${INSTALLER_PATH}

[Install]
WantedBy=multi-user.target
`;

async function writeHostname(root: GuestRoot, hostname: string): Promise<void> {
  const short = hostname.replace(/\..*/, "");
  // Only Red Hat's family keeps the domain in this file. Elsewhere it comes from /etc/hosts.
  const keepsDomain = await root.exists("/etc/redhat-release");
  await root.change("/etc/hostname", () => `${keepsDomain ? hostname : short}\n`);
  const line = `127.0.1.1 ${[...new Set([hostname, short])].join(" ")}`;
  await root.change("/etc/hosts", (text) =>
    withLines(text.replace(/^127\.0\.1\.1[ \t].*\n?/gm, "") || "127.0.0.1 localhost", [line]),
  );
}

async function writeKeys(root: GuestRoot, user: string, keys: string[]): Promise<void> {
  const { uid, gid, home } = await ensureAccount(root, user);
  if (keys.length === 0) return;
  await root.ensureFolder(home, { mode: 0o700, uid, gid });
  await root.ensureFolder(`${home}/.ssh`, { mode: 0o700, uid, gid });
  const lines = keys.map((key) => Buffer.from(key).toString("latin1"));
  await root.change(`${home}/.ssh/authorized_keys`, (text) => withLines(text, lines), {
    mode: 0o600,
    uid,
    gid,
  });
}

async function writeFile(root: GuestRoot, { path, content, mode, owner }: GuestFile): Promise<void> {
  const ids = owner === undefined ? { uid: 0, gid: 0 } : await idsOf(root, owner);
  await root.write(
    path,
    content,
    { mode, ...ids },
    path.startsWith("/home/") ? { ...ROOT_FOLDER, ...ids } : ROOT_FOLDER,
  );
}

async function writeInstaller(root: GuestRoot, script: string): Promise<void> {
  if (await root.exists("/usr/bin/salt-minion")) return;
  if (!(await root.exists("/etc/systemd/system"))) {
    throw new Error(
      "It has neither Salt nor systemd, which would install it. Set saltMinion.install to false.",
    );
  }
  await root.write(INSTALLER_PATH, script, { ...ROOT_FILE, mode: 0o700 });
  await root.write(`/etc/systemd/system/${INSTALL_UNIT}`, INSTALL_UNIT_TEXT, ROOT_FILE);
  await root.link(`/etc/systemd/system/multi-user.target.wants/${INSTALL_UNIT}`, `../${INSTALL_UNIT}`);
}

export async function writeSettings(
  root: GuestRoot,
  guest: GuestSettings,
  key: MinionKey | undefined,
): Promise<void> {
  const { hostname, user = "root", sshKeys, files, saltMinion } = guest;
  await writeHostname(root, hostname);
  await writeKeys(root, user, sshKeys);
  const saltFiles = saltMinion ? minionFiles(minionSection(saltMinion, hostname, key)) : [];
  for (const file of [...saltFiles, ...files]) await writeFile(root, file);
  const script = saltMinion && installScript(saltMinion);
  if (script) await writeInstaller(root, script);
}
