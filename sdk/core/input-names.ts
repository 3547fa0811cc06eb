/** Generated from the descriptors by `npm run format`. */
// prettier-ignore
export const INPUT_NAMES: Record<string, string[] | undefined> = {
  GlanceImportedImage: ["checksum", "checksumSignature", "cloud", "containerFormat", "deactivated", "diskFormat", "hidden", "imageId", "importFromFormat", "keep", "location", "members", "method", "minDiskGiB", "minRamMiB", "name", "owner", "properties", "protected", "region", "stores", "tags", "track", "visibility"],
  HeatRemoteStack: ["__problem", "__secrets", "alwaysUpdate", "checkOnRefresh", "cloud", "context", "converge", "disableRollback", "environment", "environmentFiles", "files", "name", "onCheckFailed", "onDelete", "onUnfinishedUpdate", "parameters", "region", "restoreSnapshotId", "suspended", "tags", "template", "templateFile", "timeoutMinutes"],
  HeatStackSnapshot: ["cloud", "context", "name", "region", "stack"],
  LibvirtDomain: ["arch", "autostart", "bootOrder", "cloudInit", "console", "cpuMode", "cpuset", "disks", "extraXml", "files", "firmware", "guestAgent", "hostDevices", "hostname", "ignition", "loader", "machine", "maxVcpus", "memoryMiB", "migrationAddress", "name", "nics", "onHostChange", "onImageChange", "onSeedChange", "pool", "restart", "restoreSnapshotId", "rng", "rollout", "running", "saltMinion", "seed", "sharedFolders", "shutdownTimeoutSeconds", "sshKeys", "tpm", "type", "uri", "user", "vcpus", "vnc", "waitFor"],
  LibvirtDomainSnapshot: ["domain", "name", "uri"],
  LibvirtNetwork: ["autostart", "bridge", "cidr", "dhcp", "dnsDomain", "leases", "mode", "name", "uri"],
  LibvirtPool: ["autostart", "name", "path", "source", "type", "uri"],
  LibvirtVolume: ["format", "name", "pool", "sizeGiB", "uri"],
  NovaServer: ["adminPassword", "availabilityZone", "bootVolume", "cloud", "configDrive", "deleteOnFailure", "files", "flavor", "floatingIp", "ignoreCidrs", "image", "ipVersion", "keyName", "metadata", "name", "networks", "region", "securityGroups", "sshInterface", "userData", "volumes", "waitForMetadata"],
  ZunContainer: ["autoHeal", "availabilityZone", "cloud", "command", "cpu", "cpuPolicy", "diskGiB", "entrypoint", "environment", "exposedPorts", "files", "floatingIp", "healthcheck", "hints", "host", "hostname", "image", "imageDriver", "imagePullPolicy", "interactive", "labels", "memoryMiB", "mounts", "name", "networks", "privileged", "region", "registry", "restartPolicy", "running", "runtime", "securityGroups", "tty", "waitFor", "workdir"],
};
