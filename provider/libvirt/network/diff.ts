import type { Diff } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { readNetwork } from "./api";
import { checkGateway } from "./check";
import { refuseIfInUse } from "./delete";
import type { Inputs, Outputs } from "./fields";
import { outputsOf } from "./read";
import { checkRestart } from "./update";

export const diff: Diff<Inputs, Outputs, Host> = {
  async withService({ session: host }, { existing, inputs, changed, replacing, deleteFirst }) {
    const network = await readNetwork(host, existing.id);
    if (!network) return;
    if (deleteFirst) await refuseIfInUse(host, network, "Replacing it");
    if (replacing) return;
    const { gateway } = outputsOf(network);
    checkGateway(inputs, gateway);
    if (existing.imported && changed.has("dhcp") && inputs.dhcp && gateway === undefined)
      throw new InputError("dhcp", "needs an IPv4 subnet, and this network has none. Leave it out.");
    if (changed.has("dnsDomain")) await checkRestart(host, network, inputs);
  },

  uniqueValues(inputs, outputs) {
    const { name, mode, cidr = outputs.cidr, bridge = outputs.bridge } = inputs;
    const unique = { name, subnet: cidr, bridge: mode === "bridged" ? undefined : bridge };
    return Object.entries(unique).flatMap(([what, value]) => (value === undefined ? [] : `${what} ${value}`));
  },
};
