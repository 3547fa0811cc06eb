/** Pools, volumes and the images that disks are made from. See docs/libvirt-volume.md. */
export { attachmentsOf } from "./attachments";
export {
  createEmpty,
  createFromImage,
  createWithContent,
  deleteVolume,
  formatOfImage,
  growVolume,
  type NewVolume,
} from "./disks";
export { findHostImage, type HostImage, isHostImage } from "./host-images";
export { checkPool, openPool, type PoolFinder, startingPool } from "./open";
export { DEFAULT_POOL, findPool, isSamePool, listPools, type Pool } from "./pools";
export { downloadVolume, readVolume, writeVolume } from "./transfer";
export {
  allocate,
  bytesOfGiB,
  detectedFormat,
  findVolume,
  listVolumes,
  lookUpVolume,
  overlaysOn,
  removeVolume,
  sizeOf,
  type Volume,
  type VolumeFormat,
} from "./volumes";
