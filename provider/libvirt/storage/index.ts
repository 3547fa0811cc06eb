/** Pools, volumes and the images that disks are made from. See docs/libvirt-volume.md. */
export { attachmentsOf } from "./attachments";
export {
  createEmpty,
  createFromImage,
  createWithContent,
  deleteVolume,
  formatOfImage,
  type FromImage,
  growVolume,
  type NewVolume,
} from "./disks";
export { removeOwnVolume } from "./erase";
export { findHostImage, type HostImage, isHostImage } from "./host-images";
export { checkPool, openPool, type PoolFinder, stagingPoolOf, startingPool } from "./open";
export { DEFAULT_POOL, findPool, holdsFiles, isFolder, isSamePool, listPools, type Pool } from "./pools";
export { growthProblem, isRoundedUp } from "./sizes";
export { cephLogin, diskTypeOf, pathInSource, sourceElement } from "./sources";
export { downloadVolume, readVolume, writeVolume } from "./transfer";
export {
  allocate,
  bytesOfGiB,
  detectedFormat,
  findVolume,
  listVolumes,
  lookUpVolume,
  nameProblem,
  overlaysOn,
  removeVolume,
  sizeOf,
  type Volume,
  type VolumeFormat,
} from "./volumes";
