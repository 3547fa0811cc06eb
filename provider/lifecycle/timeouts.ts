import type { AnyDefinition } from "./definition";
import { withDefaults } from "./fields";
import type { Meta, Request } from "./meta";

/** The deadline of `check`, `diff` and `read`. They change nothing, but may have to fetch an image. */
export const READ_ONLY_TIMEOUT_SECONDS = 30 * 60;

/** How long to go on asking about an object after its operation has failed, perhaps at its deadline. */
export const AFTER_FAILURE_TIMEOUT_SECONDS = 30;

/** A move may copy terabytes. The rest of its update has a deadline of its own. */
export const MOVE_TIMEOUT_SECONDS = 6 * 60 * 60;

/** For finishing or undoing a move, perhaps one that has reached its deadline. */
export const SETTLE_TIMEOUT_SECONDS = 10 * 60;

const DEFAULT_TIMEOUT_MINUTES = 10;

export function timeoutSeconds(
  definition: AnyDefinition,
  { inputs, meta }: Request,
  verb: keyof NonNullable<Meta["timeouts"]>,
): number {
  const minutes = definition.timeoutMinutes?.(withDefaults(definition.fields, inputs));
  return meta.timeouts?.[verb] ?? (minutes ?? DEFAULT_TIMEOUT_MINUTES) * 60;
}
