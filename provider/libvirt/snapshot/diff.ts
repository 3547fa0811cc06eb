import type { Diff } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { Vm } from "../domain/api";
import type { Host } from "../host";
import type { Inputs, Outputs } from "./fields";

const isKnownVm = (domain: string, { domainId, domainName }: Partial<Outputs>) =>
  domain.toLowerCase() === domainId || domain === domainName;

export const diff: Diff<Inputs, Outputs, Host> = {
  inputs({ outputs }, { domain }, changes) {
    if (changes.get("domain") && isKnownVm(domain, outputs)) changes.set("domain", "state");
  },

  async withService({ session: host }, { existing, inputs, changed }) {
    if (!changed.has("domain") || isKnownVm(inputs.domain, existing.outputs)) return;
    if ((await Vm.find(host, inputs.domain))?.uuid !== existing.outputs.domainId) return;
    throw new InputError(
      "domain",
      "is a new name for the VM that the snapshot is of. Run `pulumi refresh` first, or give the VM's UUID.",
    );
  },

  uniqueValues({ name, domain }, { domainId, domainName }) {
    const references = new Set([domain, domainId, domainName].filter((one) => one !== undefined));
    return name === undefined ? [] : [...references].map((vm) => `name ${name} on the VM ${vm}`);
  },

  dataLost: ({ name }) => [`the data saved in ${name}`],
};
