/** A Salt minion's configuration, keys and installation. */

import { createPrivateKey, createPublicKey, generateKeyPair } from "node:crypto";
import { promisify } from "node:util";
import { type Mapping, deepMerge } from "../formats/merge";
import { toYaml } from "../formats/yaml-writer";
import { isRecord } from "../lifecycle/paths";
import type { SeedSettings } from "./fields";
import { DEFAULT_KEY_BITS, isRsaPrivateKey, type SaltMinion } from "./schema";
import { type GuestFile, enabledCloudInit, seedMethod } from "./settings";
import { ownConfig, unixText } from "./text";

/** Both halves in PEM. */
export interface MinionKey {
  privateKey: string;
  publicKey: string;
}

/** With -X the minion is not started, so it never shows the master a key other than the seeded one. */
const BOOTSTRAP = `#!/bin/sh
set -eu
url=https://github.com/saltstack/salt-bootstrap/releases/latest/download/bootstrap-salt.sh
script=$(mktemp)
trap 'rm -f "$script"' EXIT
curl -fsSL --retry 5 -o "$script" "$url" || wget -q -O "$script" "$url"
sh "$script" -X stable
`;

/** The `salt_minion` section of user data that is an object or cloud-config. */
export function ownSection(userData: unknown): Mapping | undefined {
  const section = ownConfig(userData)?.salt_minion;
  return isRecord(section) ? section : undefined;
}

/**
 * The key pair that the guest gets, if it gets a minion: the one given, else `current`, else a new one.
 * Pass the private key that the VM already has as `current`, so that the master still knows it after a reseed.
 */
export async function minionKeyFor(settings: SeedSettings, current?: string): Promise<MinionKey | undefined> {
  const method = seedMethod(settings);
  if (!settings.saltMinion || method === "none") return undefined;
  const own =
    method === "cloud-init" ? ownSection(enabledCloudInit(settings)?.userData)?.private_key : undefined;
  const pem =
    typeof own === "string" && isRsaPrivateKey(own) ? own : (settings.saltMinion.privateKey ?? current);
  const modulusLength = settings.saltMinion.keySizeBits ?? DEFAULT_KEY_BITS;
  const key = pem
    ? createPrivateKey(pem.trim())
    : (await promisify(generateKeyPair)("rsa", { modulusLength })).privateKey;
  return {
    privateKey: key.export({ type: "pkcs1", format: "pem" }).toString(),
    publicKey: createPublicKey(key).export({ type: "spki", format: "pem" }).toString(),
  };
}

/** The minion, in the form of cloud-init's `salt_minion` section. */
export function minionSection(minion: SaltMinion, hostname: string, key: MinionKey | undefined): Mapping {
  if (!key) throw new Error("saltMinion is set, but the seed was given no key from minionKeyFor.");
  return {
    conf: deepMerge({ master: minion.master, id: minion.id ?? hostname }, minion.config),
    public_key: key.publicKey,
    private_key: key.privateKey,
  };
}

function textOr(value: unknown, fallback: string): string {
  return typeof value === "string" ? value : fallback;
}

/** The files that a `salt_minion` section stands for. */
export function minionFiles(section: Mapping): GuestFile[] {
  const folder = textOr(section.config_dir, "/etc/salt");
  const configured = isRecord(section.conf) ? section.conf.pki_dir : undefined;
  const pki = textOr(section.pki_dir, textOr(configured, `${folder}/pki/minion`));
  return [
    // The configuration may hold passwords, for a returner say.
    { path: `${folder}/minion`, content: toYaml(section.conf), mode: 0o640 },
    ...(section.grains ? [{ path: `${folder}/grains`, content: toYaml(section.grains), mode: 0o640 }] : []),
    { path: `${pki}/minion.pem`, content: textOr(section.private_key, ""), mode: 0o400 },
    { path: `${pki}/minion.pub`, content: textOr(section.public_key, ""), mode: 0o644 },
  ];
}

/** The script that installs Salt, unless `install` is off. */
export function installScript({ install = true }: SaltMinion): string | undefined {
  if (install === false) return undefined;
  const script = install === true ? BOOTSTRAP : unixText(install);
  return script.startsWith("#!") ? script : `#!/bin/sh\n${script}`;
}

export const INSTALLER_PATH = "/usr/local/sbin/install-salt-minion";
export const HAS_SALT = "command -v salt-minion >/dev/null";

/** /etc/salt/minion is there before the package, so dpkg would ask which to keep. The other two are its defaults. */
export const INSTALL_SALT = `${HAS_SALT} || DPKG_FORCE=confold,downgrade,security-mac ${INSTALLER_PATH}`;

/** Safe whether or not Salt is there. Waiting for the job inside another unit could deadlock. */
export const START_MINION = `if ${HAS_SALT}; then systemctl enable salt-minion; systemctl --no-block restart salt-minion || service salt-minion restart; fi`;
