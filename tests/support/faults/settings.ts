import assert from "node:assert/strict";

/** `FAULTS=all` runs every case. Otherwise `FAULT_SEED` picks a sample. */
export const EVERY_FAULT = process.env.FAULTS === "all";

export const SEED = Number(process.env.FAULT_SEED ?? 1);
assert.ok(Number.isInteger(SEED), `FAULT_SEED must be a whole number, not "${process.env.FAULT_SEED}".`);

/** Goes in a test's title, so that a failure says how to repeat it. */
export const SEED_LABEL = `FAULT_SEED=${SEED}`;
