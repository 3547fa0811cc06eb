/** Reads the profiles of salt-cloud's OpenStack driver. */
import * as pulumi from "@pulumi/pulumi";
import { withoutUndefined } from "../core/inputs";
import type { ResourceOptions } from "../core/resource";
import type { SaltMinionArgs } from "../core/seed";
import type { NovaServerArgs } from "../nova/server";
import { driverOf, type Entry, entryNamedBy, readCloudFile } from "./cloud-files";
import { credentialOf, loginOf, stackSecret } from "./cloud-login";
import { contentOf, Profile } from "./cloud-profile";
import { type Interface, interfaceOf, serverOf } from "./cloud-server";
import { DEFAULT_MASTER, mastersOf } from "./minion";
import { checkOptions, type ReaderOptions, warnOnce } from "./options";
import type { Setting } from "./setting";
import { SaltFileError } from "./tree";

/** What `readCloudProfiles` takes. */
export interface CloudProfilesOptions extends ReaderOptions {
  /**
   * Reads only these profiles, so that the others' keys and passwords need not be at hand.
   * @default all of them
   */
  profiles?: string[];
}

/** What `Bootstrap` takes, but for the server's `connection`. */
export interface ProfileBootstrapArgs {
  /** The account to log in to. */
  user: string;
  /** The text of `ssh_key_file`, as a secret. */
  privateKey?: pulumi.Output<string>;
  /** The account's password, as a secret. With neither this nor a key, pass the server's `adminPassword`. */
  password?: pulumi.Output<string>;
  /** The minion to set up. */
  saltMinion: SaltMinionArgs;
}

/** One profile, from which any number of servers can be made. */
export interface CloudProfile {
  /** The arguments of a `NovaServer`. */
  args: NovaServerArgs;
  /** Its resource options. */
  opts: ResourceOptions;
  /** Absent with `deploy: false`. */
  bootstrap?: ProfileBootstrapArgs;
  /** Whether other minions should reach a master on this server by its `publicIps` or its `privateIps`. */
  saltInterface: Interface;
}

const MIN_KEY_BITS = 2048;

function keySizeOf(setting: Setting): number {
  const bits = setting.wholeNumber("bits");
  if (bits < MIN_KEY_BITS) setting.warn(`is too small to be safe, so ${MIN_KEY_BITS} is used.`);
  return Math.max(bits, MIN_KEY_BITS);
}

function minionOf(profile: Profile): SaltMinionArgs {
  const settings = profile.merged("minion");
  const master = settings.get("master");
  if (!master)
    profile.own.warn(`has no master, so its minions look for "${DEFAULT_MASTER}". Set minion:master.`);
  const others = [...settings].filter(([key]) => key !== "master" && key !== "id" && key !== "grains");
  const grains = [...(settings.get("grains")?.entries() ?? []), ...profile.merged("grains").values()];
  const config = {
    ...Object.fromEntries(others.map(([key, value]) => [key, value.data()])),
    ...(grains.length > 0 && {
      grains: Object.fromEntries(grains.map((grain) => [grain.key, grain.data()])),
    }),
  };
  const keySize = profile.get("keysize");
  return withoutUndefined({
    master: mastersOf(master?.items() ?? []),
    id: settings.get("id")?.text(),
    config: Object.keys(config).length > 0 ? config : undefined,
    keySizeBits: keySize && keySizeOf(keySize),
  });
}

/** salt-cloud resets the password of a server that it adopts and has no key for. An import changes nothing. */
function adminPasswordOf(profile: Profile, hasNoKey: boolean): pulumi.Output<string> | undefined {
  const change = profile.get("change_password");
  if (!change?.boolean()) return undefined;
  if (!hasNoKey) return void change.warn("counts only with instance_id and no ssh_key_file.");
  const reason = "needs the server's present password, since an import changes nothing.";
  return stackSecret(`${profile.own.key}-admin-password`, change, reason);
}

function profileOf(profile: Profile): CloudProfile {
  const instanceId = profile.get("instance_id")?.text();
  const keyFile = profile.get("ssh_key_file");
  const privateKey = keyFile && pulumi.secret(contentOf(keyFile));
  const adminPassword = adminPasswordOf(profile, instanceId !== undefined && !keyFile);
  const server = serverOf(profile, instanceId !== undefined);
  const seconds = profile.get("wait_for_ip_timeout")?.wholeNumber("seconds");

  const bootstrapOf = (): ProfileBootstrapArgs => {
    const password = profile.get("ssh_password");
    return withoutUndefined({
      user: profile.get("ssh_username")?.text() ?? "root",
      privateKey,
      password: password ? credentialOf(password) : adminPassword,
      saltMinion: minionOf(profile),
    });
  };
  return withoutUndefined({
    args: withoutUndefined({ ...loginOf(profile.provider), ...server, adminPassword }),
    opts: withoutUndefined({
      customTimeouts: seconds === undefined ? undefined : { create: `${seconds}s` },
      import: instanceId,
    }),
    bootstrap: profile.get("deploy")?.boolean() === false ? undefined : bootstrapOf(),
    saltInterface: interfaceOf(profile.get("salt_interface") ?? profile.get("ssh_interface")) ?? "public",
  });
}

/** The profile with its provider, unless it is only there to be extended or is for another cloud. */
function usable({ setting: own, isBase }: Entry, providers: Entry[]): Profile | undefined {
  if (isBase && !own.get("provider")) return undefined;
  const provider = entryNamedBy(own.require("provider", "Name one of the providers."), providers).setting;
  const driver = driverOf(provider);
  if (!driver?.is("openstack")) {
    return void own.skip(
      `is skipped, since the driver of ${provider.key} is ${driver?.text() ?? "not set"} and not openstack.`,
    );
  }
  const profile = new Profile(own, provider);
  const isComplete = profile.get("instance_id") ?? (profile.get("image") && profile.get("size"));
  return isBase && !isComplete ? undefined : profile;
}

/**
 * The OpenStack profiles, by name. Each path is a file, read with the `.d` folder beside it, or a folder.
 *
 * @example
 * const { args, opts, bootstrap } = readCloudProfiles("cloud.providers", "cloud.profiles").web!;
 * const server = new NovaServer("web1", args, opts);
 * const login = { connection: server.connection, password: server.adminPassword };
 * if (bootstrap) new Bootstrap("web1", { ...login, ...bootstrap });
 */
export function readCloudProfiles(
  providersPath: string,
  profilesPath: string,
  options: CloudProfilesOptions = {},
): Record<string, CloudProfile> {
  checkOptions(options, ["profiles"]);
  const warn = warnOnce(options);
  const providers = readCloudFile(providersPath, options, warn);
  const profiles = readCloudFile(profilesPath, options, warn);
  const names = profiles.map(({ setting }) => setting.key);
  const unknown = options.profiles?.find((name) => !names.includes(name));
  if (unknown !== undefined || names.length === 0) {
    const problem =
      unknown === undefined
        ? "there are no profiles here. Name cloud.profiles, or the folder cloud.profiles.d."
        : `there is no profile "${unknown}". Use one of: ${names.join(", ")}.`;
    throw new SaltFileError({ file: profilesPath }, problem);
  }

  const wanted = profiles.filter(({ setting }) => options.profiles?.includes(setting.key) ?? true);
  const read = wanted.flatMap((entry) => usable(entry, providers) ?? []);
  const result = Object.fromEntries(read.map((profile) => [profile.own.key, profileOf(profile)]));
  for (const { own, provider } of read) for (const setting of [provider, own]) setting.reportUnused();
  for (const { setting: provider, isBase } of options.profiles ? [] : providers) {
    const isUsed = isBase || read.some((profile) => profile.provider === provider);
    if (!isUsed) provider.warn("is not used by any OpenStack profile.");
  }
  return result;
}
