/** The drive that the guest reads: an OpenStack config drive, NoCloud's, or Ignition's config. */

import { createHash } from "node:crypto";
import { deepMerge } from "../formats/merge";
import { withoutByteOrderMark } from "../formats/text";
import { toYaml } from "../formats/yaml-writer";
import { isRecord } from "../lifecycle/paths";
import { cloudConfig } from "./cloud-config";
import { ignitionConfig, ignitionText } from "./ignition";
import { isoImage } from "./iso";
import { type MinionKey, minionFiles, minionSection, ownSection } from "./salt";
import type { SeedSettings } from "./fields";
import type { CloudInit } from "./schema";
import { enabledCloudInit, guestSettings, hasDrive, seedMethod, usesIgnition } from "./settings";
import { userDataBlob } from "./user-data";

/** What a seed needs to know of its VM. */
export interface SeedIdentity {
  name: string;
  /** The VM's UUID at first. The guest's id is made from it, so a new one runs the first-boot modules again. */
  instanceId: string;
  /** In the order of the NICs. */
  macs: string[];
  /** From `minionKeyFor`. */
  minionKey?: MinionKey;
}

/** cloud-init finds a link's NIC by MAC or name, and a program cannot know a generated MAC beforehand. */
function withMacs(networkData: NonNullable<CloudInit["networkData"]>, macs: string[]): unknown {
  const physical = networkData.links?.filter(({ type }) => type !== "bond" && type !== "vlan") ?? [];
  const links = networkData.links?.map((link) => {
    const mac = macs[physical.indexOf(link)];
    return link.ethernet_mac_address || link.name || !mac ? link : { ...link, ethernet_mac_address: mac };
  });
  return { ...networkData, links };
}

/**
 * Never the VM's own UUID: cloud-init does not look at a config drive again while the id that it has cached
 * equals the machine's UUID, so it would miss a reseed.
 */
function guestInstanceId({ instanceId }: SeedIdentity): string {
  const hex = createHash("sha256").update(instanceId).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

function blob(data: CloudInit["userData"]): string {
  return isRecord(data) ? userDataBlob(data) : userDataBlob({}, data);
}

const SECTOR_BYTES = 2048;

function ignitionDrive(settings: SeedSettings, { name, minionKey }: SeedIdentity): Buffer {
  const guest = guestSettings(settings, name);
  const minion = minionKey && guest.saltMinion && minionSection(guest.saltMinion, guest.hostname, minionKey);
  const files = [...(minion ? minionFiles(minion) : []), ...guest.files];
  const text =
    seedMethod(settings) === "ignition"
      ? ignitionConfig({ ...guest, files }, settings.ignition)
      : ignitionText(settings.ignition ?? "");
  // Whole sectors, so that a copy of the disk gains no zeros, which are not JSON.
  const drive = Buffer.alloc(Math.ceil(Buffer.byteLength(text) / SECTOR_BYTES) * SECTOR_BYTES, " ");
  drive.write(text);
  return drive;
}

/** The drive's content, or nothing if these settings need none. It may hold secrets. */
export function seedDrive(settings: SeedSettings, identity: SeedIdentity): Buffer | undefined {
  if (!hasDrive(settings)) return undefined;
  if (usesIgnition(settings)) return ignitionDrive(settings, identity);
  const method = seedMethod(settings);
  const guest = guestSettings(settings, identity.name);
  const { datasource, userData, vendorData, metaData, networkData, networkConfig } =
    enabledCloudInit(settings) ?? {};
  const user =
    method === "cloud-init"
      ? userDataBlob(
          cloudConfig(guest, identity.minionKey, userData),
          isRecord(userData) ? undefined : userData,
          guest.saltMinion && ownSection(userData) ? ["salt_minion"] : [],
        )
      : blob(userData);
  // With qemu-nbd too, or cloud-init would undo the hostname that was written to the disk.
  const hostname = method === "none" ? undefined : guest.hostname;

  if (datasource === "nocloud") {
    const files: Record<string, string> = {
      "meta-data": toYaml(
        deepMerge({ "instance-id": guestInstanceId(identity), "local-hostname": hostname }, metaData),
      ),
      "user-data": user,
    };
    if (vendorData) files["vendor-data"] = blob(vendorData);
    if (networkConfig) {
      files["network-config"] = isRecord(networkConfig)
        ? toYaml(networkConfig)
        : withoutByteOrderMark(networkConfig);
    }
    return isoImage("cidata", files);
  }

  const meta = deepMerge({ uuid: guestInstanceId(identity), name: identity.name, hostname }, metaData);
  const files: Record<string, string> = {
    "openstack/latest/meta_data.json": JSON.stringify(meta),
    "openstack/latest/user_data": user,
    "openstack/latest/vendor_data.json": JSON.stringify(vendorData ? { "cloud-init": blob(vendorData) } : {}),
  };
  // Even an empty one would turn off cloud-init's fallback, which is DHCP on the first NIC.
  if (networkData)
    files["openstack/latest/network_data.json"] = JSON.stringify(withMacs(networkData, identity.macs));
  return isoImage("config-2", files);
}
