import type { AnyDefinition } from "./definition";
import type { Properties } from "./meta";
import { type Call, PartialFailure } from "./operation";
import { encodeState, type State } from "./state";

/** How long to go on asking about an object after its operation has failed, perhaps at its deadline. */
export const AFTERMATH_SECONDS = 30;

const LONGEST_STORED_REASON = 1000;

/** An error that keeps the object in state, with the reason, until an update succeeds. */
export function recordedFailure(
  call: Call,
  definition: AnyDefinition,
  state: State,
  error: unknown,
  { __provider }: Properties,
): PartialFailure {
  const reason = call.explain(error);
  const failed = { ...state, failure: reason.slice(0, LONGEST_STORED_REASON) };
  // The host adds `__provider` to results but not to failures, and `destroy` cannot work without it.
  return new PartialFailure(reason, state.id, { ...encodeState(call, definition, failed), __provider });
}
