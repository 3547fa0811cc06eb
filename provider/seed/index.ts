/** How a VM learns its name, its keys and its Salt master. See docs/seeding.md. */

export { seedDrive } from "./drive";
export { checkSeed } from "./check";
export { seedFields, type SeedSettings } from "./fields";
export { type SeededDiskRequest, withSeededDisk } from "./offline/seeded-disk";
export { requireSeedTools } from "./offline/tools";
export { minionKeyFor } from "./salt";
export { adviceOnDrive, defaultUser, hasDrive, seedChanges, seedMethod, usesIgnition } from "./settings";
