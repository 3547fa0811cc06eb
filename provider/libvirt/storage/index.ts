/** Pools, volumes and the images that disks are made from. See docs/libvirt-volume.md. */
export { attachmentsOf } from "./attachments";
export { isBaseName, sweepBases } from "./bases";
export {
  createEmpty,
  createFromImage,
  createWithContent,
  deleteVolume,
  formatOfImage,
  growVolume,
  type NewVolume,
} from "./disks";
export { findHostImage, type HostImage, isHostImage, requireVolume } from "./host-images";
export { checkPool, findPool, isFolder, isSamePool, openPool, type Pool } from "./pools";
export { type Content, readVolume, writeVolume } from "./transfer";
export {
  bytesOfGiB,
  findVolume,
  listVolumes,
  lookUpVolume,
  sizeOf,
  type Volume,
  type VolumeFormat,
} from "./volumes";
