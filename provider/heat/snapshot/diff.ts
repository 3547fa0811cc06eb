import type { Diff } from "../../lifecycle/definition";
import type { Session } from "../../openstack";
import { diffContext } from "../diff";
import type { Inputs, Outputs } from "./fields";

export const diff: Diff<Inputs, Outputs, Session> = {
  inputs({ inputs: olds, outputs }, inputs, changes) {
    diffContext(olds, inputs, changes);
    const isSameStack = inputs.stack === outputs.stackId || inputs.stack === outputs.stackName;
    if (changes.get("stack") && isSameStack) changes.set("stack", "state");
  },

  dataLost: ({ name }) => [`the data saved in ${name}`],
};
