/** How a VM learns its name, its keys and its Salt master. See docs/seeding.md. */

export { type SeedIdentity, seedDrive } from "./drive";
export { checkSeed } from "./check";
export { seedFields, type SeedSettings } from "./fields";
export { type SeededDiskRequest, withSeededDisk } from "./offline/seeded-disk";
export { requireSeedTools } from "./offline/tools";
export { type MinionKey, minionKeyFor } from "./salt";
export { hasDrive, seedChanges, seedMethod } from "./settings";
