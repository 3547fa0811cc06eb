import type { Check } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { checkPool, findPool, holdsFiles, nameProblem, type Pool } from "../storage";
import { fields, type Inputs } from "./fields";

export function checkName(pool: Pool, name: string): void {
  const problem = nameProblem(pool, name);
  if (problem) throw new InputError("name", problem);
}

export const check: Check<Inputs, Host> = {
  async withService({ session }, { known: { name, pool: reference }, given, olds }) {
    if (reference === undefined) return;
    // A pool that the program leaves as it was may be a default that an imported volume is not in.
    const isUnchanged = olds && reference === (olds.pool ?? fields.pool.default);
    const pool = await (isUnchanged ? findPool(session, reference) : checkPool(session, reference, "pool"));
    if (!pool || holdsFiles(pool)) return;
    if (given.format === "qcow2")
      throw new InputError("format", `a pool of type ${pool.type} holds only raw volumes. Leave it out.`);
    if (name !== undefined && !olds) checkName(pool, name);
  },
};
