/** The request that makes a server. */
import { type Mark, markLabels, markTags } from "../lifecycle/marks";
import { VERSIONS } from "./api";
import type { Resolved } from "./references";
import { type Inputs, userDataText } from "./schema";

const base64 = (text: string) => Buffer.from(text).toString("base64");

/** Best first. Nova refuses some volumes and ports at an older one, but only the one with tags still has files. */
export function versionsFor({ files }: Inputs): string[] {
  const { portResources, volumeType, multiattach, tags } = VERSIONS;
  return files?.length ? [tags] : [portResources, volumeType, multiattach, tags];
}

function disks({ bootVolume }: Inputs, { image, volumeIds }: Resolved) {
  const root = { boot_index: 0, source_type: "image", uuid: image?.id, delete_on_termination: true };
  const volume = {
    destination_type: "volume",
    volume_size: bootVolume?.sizeGiB,
    volume_type: bootVolume?.type,
  };
  const others = volumeIds.map((uuid) => ({
    boot_index: -1,
    source_type: "volume",
    destination_type: "volume",
    uuid,
    delete_on_termination: false,
  }));
  if (bootVolume) return { imageRef: "", block_device_mapping_v2: [{ ...root, ...volume }, ...others] };
  const mapping = others.length > 0 ? [{ ...root, destination_type: "local" }, ...others] : undefined;
  return { imageRef: image?.id, block_device_mapping_v2: mapping };
}

/** @param hasTags Whether the cloud is new enough for tags, and so also wants `networks` said. */
export function serverRequest(inputs: Inputs, resolved: Resolved, mark: Mark, hasTags: boolean) {
  const { userData, files = [] } = inputs;
  const { nics, groupIds } = resolved;
  const networks = nics.map(({ network, port, fixedIp }) => ({ uuid: network, port, fixed_ip: fixedIp }));
  return {
    name: inputs.name,
    flavorRef: resolved.flavor?.id,
    ...disks(inputs, resolved),
    networks: networks.length > 0 ? networks : hasTags ? "auto" : undefined,
    security_groups: groupIds.length > 0 ? groupIds.map((name) => ({ name })) : undefined,
    key_name: inputs.keyName,
    availability_zone: inputs.availabilityZone,
    config_drive: inputs.configDrive,
    user_data: userData === undefined ? undefined : base64(userDataText(userData)),
    personality:
      files.length > 0 ? files.map(({ path, content }) => ({ path, contents: base64(content) })) : undefined,
    adminPass: inputs.adminPassword,
    // The labels are what counts. Tags repeat them because Nova can search by tag, and not by metadata.
    metadata: { ...inputs.metadata, ...markLabels(mark) },
    tags: hasTags ? Object.values(markTags(mark)) : undefined,
  };
}
