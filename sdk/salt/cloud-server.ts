/** Turns a salt-cloud profile into the arguments of a `NovaServer`. */
import { withoutUndefined } from "../core/inputs";
import type { NovaServerArgs } from "../nova/server";
import { contentOf, type Profile } from "./cloud-profile";
import type { Setting } from "./setting";

export type Interface = "public" | "private";

export function interfaceOf(setting: Setting | undefined): Interface | undefined {
  return setting && (setting.oneOf(["public_ips", "private_ips"]) === "public_ips" ? "public" : "private");
}

/** A list, or one string with commas. */
function namesOf(setting: Setting | undefined): string[] | undefined {
  if (setting?.kind === "list") return setting.items().map((item) => item.text());
  return setting
    ?.text()
    .split(",")
    .flatMap((name) => name.trim() || []);
}

function networksOf(networks: Setting): Pick<NovaServerArgs, "networks" | "floatingIp"> {
  const listed = (key: string) => networks.items().flatMap((item) => item.get(key)?.items() ?? []);
  const fixed = listed("fixed").map((network) => ({ network: network.text() }));
  const [pool, ...others] = listed("floating");
  for (const other of others) other.warn("is not used, since a server gets one floating IP.");
  return {
    networks: fixed.length > 0 ? fixed : undefined,
    floatingIp: pool && { pool: pool.text(), reuseFree: true },
  };
}

function awaitedMetadataOf(profile: Profile): NovaServerArgs["waitForMetadata"] {
  const awaited = {
    ...(profile.get("rackconnect")?.boolean() && { rackconnect_automation_status: "DEPLOYED" }),
    ...(profile.get("managedcloud")?.boolean() && { rax_service_level_automation: "Complete" }),
  };
  return Object.keys(awaited).length > 0 ? awaited : undefined;
}

/** What the driver sets by default on a server that it makes. An imported server need not have any of it. */
function driverDefaults(profile: Profile, sshInterface: Interface): NovaServerArgs {
  const wantsAddress = !profile.get("networks") && sshInterface === "public";
  return {
    image: profile.require("image", "Give the image's name or id.").text(),
    flavor: profile.require("size", "Give the flavor's name or id.").text(),
    metadata: { profile: profile.own.key },
    ...(wantsAddress && { floatingIp: { reuseFree: true, optional: true } }),
    deleteOnFailure: true,
  };
}

export function serverOf(profile: Profile, isImported: boolean): NovaServerArgs {
  const sshInterface = interfaceOf(profile.get("ssh_interface")) ?? "public";
  const [networks, userData, protocol] = ["networks", "userdata_file", "protocol"].map((key) =>
    profile.get(key),
  );
  const files = [...profile.merged("files")].map(([path, source]) => ({ path, content: contentOf(source) }));
  const metadata = [...profile.merged("metadata")].map(([key, value]) => [key, value.text()] as const);
  const explicit = withoutUndefined<NovaServerArgs>({
    image: profile.get("image")?.text(),
    flavor: profile.get("size")?.text(),
    keyName: profile.get("ssh_key_name")?.text(),
    securityGroups: namesOf(profile.get("security_groups")),
    availabilityZone: profile.get("availability_zone")?.text(),
    ...(networks && networksOf(networks)),
    files: files.length > 0 ? files : undefined,
    userData: userData && contentOf(userData),
    configDrive: profile.get("config_drive")?.boolean(),
    metadata: profile.get("metadata") && Object.fromEntries(metadata),
    sshInterface,
    ipVersion: protocol && (protocol.oneOf(["ipv4", "ipv6"]) === "ipv6" ? 6 : 4),
    ignoreCidrs: namesOf(profile.get("ignore_cidr")),
    waitForMetadata: awaitedMetadataOf(profile),
  });
  return isImported ? explicit : { ...driverDefaults(profile, sshInterface), ...explicit };
}
