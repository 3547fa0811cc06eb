export {
  type CloudProfile,
  type CloudProfilesOptions,
  type ProfileBootstrapArgs,
  readCloudProfiles,
} from "./cloud-profiles";
export { type ControlPillarOptions, type NodeOverrides, readControlPillar } from "./control-pillar";
export { type GlancePillarOptions, type PillarImage, readGlancePillar } from "./glance-pillar";
export type { ReaderOptions } from "./options";
