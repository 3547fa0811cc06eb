export { PrivateCloudResource, type ResourceOptions } from "./core/resource";
export type { CloudInitArgs, ForeignMap, SaltMinionArgs, SeedArgs, SeedFileArgs } from "./core/seed";
export type { LibvirtHostArgs } from "./libvirt/host";
export type { CloudArgs, OpenStackArgs } from "./openstack/cloud";
export {
  type ChecksumSignatureArgs,
  type FindImageArgs,
  GlanceImportedImage,
  type GlanceImportedImageArgs,
  type ImageMemberArgs,
} from "./glance/imported-image";
export type * from "./libvirt/devices";
export { LibvirtDomain, type LibvirtDomainArgs } from "./libvirt/domain";
export { LibvirtDomainSnapshot, type LibvirtDomainSnapshotArgs } from "./libvirt/domain-snapshot";
export type { DomainRolloutArgs, RolloutArgs } from "./libvirt/rollout";
export { NovaServer } from "./nova/server";
export type {
  NovaBootVolumeArgs,
  NovaFileArgs,
  NovaFloatingIpArgs,
  NovaNetworkArgs,
  NovaServerArgs,
} from "./nova/server";
export { ZunContainer } from "./zun/container";
export type {
  ZunAddress,
  ZunContainerArgs,
  ZunFileArgs,
  ZunFloatingIpArgs,
  ZunHealthcheckArgs,
  ZunMountArgs,
  ZunNetworkArgs,
  ZunRegistryArgs,
} from "./zun/container";
export { LibvirtCluster } from "./libvirt/cluster";
export type {
  ClusterDefaultsArgs,
  ClusterDiskArgs,
  ClusterNicArgs,
  ClusterNodeArgs,
  ClusterSizeArgs,
  LibvirtClusterArgs,
} from "./libvirt/cluster-args";
export type { Inventory, InventoryHost } from "./libvirt/cluster-inventory";
export { HeatRemoteStack, type HeatRemoteStackArgs } from "./heat/remote-stack";
export { HeatStackSnapshot, type HeatStackSnapshotArgs } from "./heat/stack-snapshot";
export type { HeatContextArgs, HeatPlacementArgs } from "./heat/placement";
export {
  type LibvirtDhcpRangeArgs,
  type LibvirtLeaseArgs,
  LibvirtNetwork,
  type LibvirtNetworkArgs,
} from "./libvirt/network";
export { LibvirtPool, type LibvirtPoolArgs, type LibvirtPoolSourceArgs } from "./libvirt/pool";
export { LibvirtVolume, type LibvirtVolumeArgs } from "./libvirt/volume";
