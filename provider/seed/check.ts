/** Checks a seed's fields against each other. The schema checks each one alone. */

import { InputError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { isRecord } from "../lifecycle/paths";
import { JOINED_LISTS } from "./cloud-config";
import { ignitionVersion } from "./ignition";
import { ownSection } from "./salt";
import type { SeedSettings } from "./fields";
import { type CloudInit, isRsaPrivateKey } from "./schema";
import { enabledCloudInit, guestSettings, seedMethod, usesIgnition } from "./settings";
import { guestYaml, kindOf, lineEndWarnings, ownConfig, packingAdvice } from "./text";

/** Not `user`, which also says whom to connect as. */
const GUEST_FIELDS = ["hostname", "sshKeys", "files", "saltMinion"] as const;

function checkNetwork({ datasource, networkConfig, networkData }: CloudInit): void {
  if (datasource === "nocloud" && networkData) {
    throw new InputError(
      "cloudInit.networkData",
      'is not read by NoCloud. Use networkConfig, or leave out datasource: "nocloud".',
    );
  }
  if (datasource !== "nocloud" && networkConfig) {
    throw new InputError(
      "cloudInit.networkConfig",
      'is not read from a config drive. Set datasource: "nocloud", or use networkData.',
    );
  }
}

function checkFiles(settings: SeedSettings): void {
  const paths = guestSettings(settings, "").files.map(({ path }) => path);
  for (const [index, path] of paths.entries()) {
    const other = paths.findIndex((each, at) => at !== index && `${path}/`.startsWith(`${each}/`));
    if (other >= 0) {
      throw new InputError(
        ["files", index, "path"],
        `is the same as files[${other}].path, or lies below it. Give each file a path of its own.`,
      );
    }
  }
}

function checkOwnMinionKey(userData: CloudInit["userData"]): void {
  const { private_key: key, public_key: publicKey } = (isRecord(userData) && ownSection(userData)) || {};
  if ((key ?? publicKey) !== undefined && !(typeof key === "string" && isRsaPrivateKey(key))) {
    throw new InputError(
      "cloudInit.userData.salt_minion.private_key",
      "is not an RSA private key in PEM without a passphrase. Give one, or leave out both keys to have a pair made.",
    );
  }
}

function checkIgnition(known: SeedSettings, method: string | undefined): void {
  const { ignition, saltMinion } = known;
  if (ignition !== undefined && (method === "cloud-init" || method === "qemu-nbd")) {
    throw new InputError("ignition", `is not read with seed: "${method}". Leave one out.`);
  }
  if ((ignition !== undefined || method === "ignition") && enabledCloudInit(known)) {
    throw new InputError("cloudInit", "cannot go with Ignition, since a VM has one seed. Leave one out.");
  }
  if (method !== "ignition") return;
  if (saltMinion && saltMinion.install !== false) {
    throw new InputError(
      "saltMinion.install",
      "must be false with Ignition, which only writes the minion's configuration and keys. Run Salt from a unit in ignition.",
    );
  }
  if (ignition !== undefined && !String(ignitionVersion(ignition)).startsWith("3.")) {
    throw new InputError(
      "ignition",
      "is not of specification 3, so the hostname and keys cannot be merged into it. Convert it, or set seed: false to pass it on as it is.",
    );
  }
}

function headerWarnings(field: string, text: unknown): string[] {
  if (typeof text !== "string" || kindOf(text) !== "unrecognized") return [];
  const advice = packingAdvice(text);
  if (advice) return [`${field} ${advice}`];
  return [
    `${field} does not start with "#cloud-config", "#!" or another header that cloud-init knows, so the guest will ignore it. Give the file's text, with its header on the first line.`,
  ];
}

function emptyListWarnings(text: unknown): string[] {
  const config = typeof text === "string" ? ownConfig(text) : {};
  return JOINED_LISTS.filter((key) => config?.[key] === null).map(
    (key) =>
      `cloudInit.userData has nothing after "${key}:", which makes cloud-init drop what the seed adds to that list. Remove the line.`,
  );
}

function networkVersionWarnings(given: CloudInit["networkConfig"]): string[] {
  const config = typeof given === "string" ? guestYaml(given).value : given;
  if (!isRecord(config) || Object.keys(config).length === 0) return [];
  const network = isRecord(config.network) ? config.network : config;
  if (network.version === 1 || network.version === 2 || network.config === "disabled") return [];
  return [
    "cloudInit.networkConfig has no version that cloud-init knows, so the guest's network will not be set up. Give it version: 1 or version: 2, without quotes.",
  ];
}

/**
 * Warns of settings that will have no effect, and throws an `InputError` for those that contradict each other.
 * `known` holds the fields whose values are known, and `unknown` names the rest.
 */
export function checkSeed(
  operation: Pick<Operation, "warn">,
  known: SeedSettings,
  unknown: ReadonlySet<string> = new Set(),
): void {
  const method =
    unknown.has("seed") || (unknown.has("ignition") && known.seed === undefined)
      ? undefined
      : seedMethod(known);
  const cloudInit = enabledCloudInit(known) ?? {};
  checkNetwork(cloudInit);
  checkFiles(known);
  checkIgnition(known, method);
  if (method === "cloud-init" && known.saltMinion) checkOwnMinionKey(cloudInit.userData);
  if (method === "qemu-nbd" && known.onSeedChange === "reseed") {
    throw new InputError(
      "onSeedChange",
      '"reseed" needs cloud-init, since qemu-nbd only edits a disk before its first boot. Use "replace" or "ignore".',
    );
  }
  if (usesIgnition(known) && known.onSeedChange === "reseed") {
    throw new InputError(
      "onSeedChange",
      '"reseed" needs cloud-init, since Ignition runs only at a disk\'s first boot. Use "replace" or "ignore".',
    );
  }

  const ignored = method === "none" ? GUEST_FIELDS.filter((field) => known[field] !== undefined) : [];
  const warnings = [
    ...ignored.map((field) => `${field} will not reach the guest, because seed is false.`),
    ...(["userData", "vendorData"] as const).flatMap((name) => [
      ...headerWarnings(`cloudInit.${name}`, cloudInit[name]),
      ...lineEndWarnings(`cloudInit.${name}`, cloudInit[name]),
    ]),
    ...networkVersionWarnings(cloudInit.networkConfig),
    ...(method === "cloud-init" ? emptyListWarnings(cloudInit.userData) : []),
  ];
  for (const warning of warnings) operation.warn(warning);
}
