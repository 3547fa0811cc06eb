/** What the seed's fields mean, once defaults are filled in and spellings are settled. */

import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { SeedSettings } from "./fields";
import { DEFAULT_IGNITION_USER, parseIgnition } from "./ignition";
import { type CloudInit, DEFAULT_KEY_BITS, type SaltMinion, keyLines } from "./schema";
import { unixText } from "./text";

type SeedMethod = "cloud-init" | "qemu-nbd" | "ignition" | "none";

export interface GuestFile {
  path: string;
  content: string;
  mode: number;
  /** `user` or `user:group`. Root's, if left out. */
  owner?: string;
}

/** What the method is to put in the guest. */
export interface GuestSettings {
  hostname: string;
  user?: string;
  sshKeys: string[];
  files: GuestFile[];
  saltMinion?: SaltMinion;
}

export function seedMethod({ seed, ignition }: SeedSettings): SeedMethod {
  if (seed === undefined) return ignition === undefined ? "cloud-init" : "ignition";
  if (seed === false) return "none";
  return seed === true ? "qemu-nbd" : seed;
}

/** The account that gets the keys if `user` names none. With cloud-init only the image knows. */
export function defaultUser(settings: SeedSettings): string | undefined {
  const method = seedMethod(settings);
  if (method === "ignition") return DEFAULT_IGNITION_USER;
  return method === "qemu-nbd" ? "root" : undefined;
}

/** The user's `cloudInit`, unless it is switched off. */
export function enabledCloudInit({ cloudInit }: SeedSettings): CloudInit | undefined {
  return cloudInit?.enabled === false ? undefined : cloudInit;
}

export function usesIgnition(settings: SeedSettings): boolean {
  return seedMethod(settings) === "ignition" || settings.ignition !== undefined;
}

function usesCloudInit(settings: SeedSettings): boolean {
  return seedMethod(settings) === "cloud-init" || enabledCloudInit(settings) !== undefined;
}

export const hasDrive = (settings: SeedSettings): boolean =>
  usesCloudInit(settings) || usesIgnition(settings);

/** What to try when a guest shows no sign of having read its seed. */
export function adviceOnDrive(settings: SeedSettings): string | undefined {
  if (!usesCloudInit(settings) || enabledCloudInit(settings)?.datasource === "nocloud") return undefined;
  return (
    "If the guest did not get its seed, the image may read only a NoCloud drive, as Alpine's do. " +
    'Then set cloudInit: { datasource: "nocloud" } and onSeedChange: "reseed".'
  );
}

/** A VM's name may hold anything, and a hostname may not. */
function hostnameFrom(name: string): string {
  const labels = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .split(".")
    .map((label) =>
      label
        .replace(/[^A-Za-z0-9-]+/g, "-")
        .slice(0, 63)
        .replace(/^-+|-+$/g, ""),
    );
  return labels.filter(Boolean).join(".") || "vm";
}

export function guestSettings(settings: SeedSettings, name: string): GuestSettings {
  return {
    hostname: settings.hostname ?? hostnameFrom(name),
    user: settings.user,
    sshKeys: [...new Set(settings.sshKeys?.flatMap(keyLines))],
    files: (settings.files ?? []).map(({ path, content, mode = 0o644, owner }) => ({
      path: posix.normalize(path),
      content,
      mode: typeof mode === "number" ? mode : parseInt(mode.replace("o", ""), 8),
      owner,
    })),
    saltMinion: settings.saltMinion,
  };
}

function sameText(value: unknown): unknown {
  return typeof value === "string" ? unixText(value) : value;
}

function meaning(settings: SeedSettings, name: string): Record<string, unknown> {
  const { sshKeys, files, saltMinion, ...guest } = guestSettings(settings, name);
  const { enabled: _enabled, datasource = "configdrive", ...data } = enabledCloudInit(settings) ?? {};
  const seeded = {
    ...guest,
    sshKeys: sshKeys.length > 0 ? sshKeys.toSorted() : undefined,
    files: files.length > 0 ? Object.fromEntries(files.map((file) => [file.path, file])) : undefined,
    saltMinion: saltMinion && {
      ...saltMinion,
      id: saltMinion.id ?? guest.hostname,
      config: saltMinion.config ?? {},
      keySizeBits: saltMinion.keySizeBits ?? DEFAULT_KEY_BITS,
      install: sameText(saltMinion.install ?? true),
    },
  };
  const drive = {
    datasource,
    ...Object.fromEntries(Object.entries(data).map(([key, value]) => [key, sameText(value)])),
  };
  const all = {
    seed: seedMethod(settings),
    ...(seedMethod(settings) === "none" ? {} : seeded),
    cloudInit: usesCloudInit(settings) ? drive : undefined,
    ignition: parseIgnition(settings.ignition),
  };
  // Through JSON, so that a key that is undefined equals one that is absent.
  return JSON.parse(JSON.stringify(all)) as Record<string, unknown>;
}

/** The fields whose change would give the VM called `name` a different seed. Both must be fully known. */
export function seedChanges(olds: SeedSettings, news: SeedSettings, name: string): string[] {
  const [before, after] = [meaning(olds, name), meaning(news, name)];
  return Object.keys({ ...before, ...after }).filter((key) => !isDeepStrictEqual(before[key], after[key]));
}
