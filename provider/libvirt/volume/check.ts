import type { Check } from "../../lifecycle/definition";
import type { Host } from "../host";
import { checkPool } from "../storage";
import { fields, type Inputs } from "./fields";

export const check: Check<Inputs, Host> = {
  async withService({ session }, { known: { pool }, olds }) {
    // A pool that the program leaves as it was may be a default that an imported volume is not in.
    const isUnchanged = olds && pool === (olds.pool ?? fields.pool.default);
    if (pool !== undefined && !isUnchanged) await checkPool(session, pool, "pool");
  },
};
