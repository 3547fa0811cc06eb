import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { decodeState } from "../../../provider/lifecycle/state";
import { providerFor } from "../providers";
import { Subject } from "../subject";

/** Rewrites a subject's state as release 0.1 would have stored it, less the encryption. */
export function toFormat1(subject: Subject) {
  const { outputs } = subject;
  const { __provider } = outputs;
  const {
    id,
    name,
    inputs,
    outputs: realOutputs,
  } = decodeState(providerFor({ __provider }).definition, outputs);
  const { createdAt, updatedAt, givenMeta, ...kept } = outputs.__state;
  const __state = { ...kept, id, name, format: 1, inputs };
  // That release left nothing in the journal.
  for (const file of readdirSync(subject.journalDir)) rmSync(join(subject.journalDir, file));
  subject.state!.outputs = { ...realOutputs, __id: subject.id, __provider, __state };
}
