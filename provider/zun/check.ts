import type { Check } from "../lifecycle/definition";
import { changedSince, requireMicroversions, type Session } from "../openstack";
import { Zun } from "./api";
import { fields, type Inputs } from "./fields";
import { resolveReferences } from "./references";
import { shellOperatorIn } from "./words";

export const check: Check<Inputs, Session> = {
  inputs(operation, { known: { command, image } }) {
    if (image?.includes("@")) {
      operation.warn(
        'image: Zun ignores a digest, and runs the tag, or else "latest". Pin the image by a tag.',
      );
    }
    const operator = shellOperatorIn(command ?? []);
    if (!operator) return;
    operation.warn(
      `command: no shell runs it, so ${operator} is passed on as a word. For a shell, write ["sh", "-c", "…"].`,
    );
  },

  async withService({ session }, { known, olds }) {
    const [zun] = await Promise.all([Zun.of(session), resolveReferences(session, changedSince(olds, known))]);
    requireMicroversions(fields, known, "Zun", zun.version);
  },
};
