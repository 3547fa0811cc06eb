export { PrivateCloudResource } from "./resource";
export type { CloudInitArgs, ForeignMap, SaltMinionArgs, SeedArgs, SeedFileArgs } from "./seed";
