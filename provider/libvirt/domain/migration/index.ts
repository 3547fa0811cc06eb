/** Moves a VM to another host. See docs/libvirt-migration.md. */
import type { Move } from "../../../lifecycle/definition";
import type { Host } from "../../host";
import { namedDisks } from "../disks/list";
import { type ExistingVm, type Inputs, type Outputs, STORED } from "../fields";
import { waitForTurn } from "../rollout";
import { checkMove } from "./check";
import { locate, settle } from "./settle";
import { transfer } from "./transfer";

function advice({ outputs }: ExistingVm): string {
  const made = outputs[STORED.managed]?.disks.filter(({ origin }) => origin === "made") ?? [];
  const disks = made.map(({ name, path }) => `"${name}" (${path})`).join(", ");
  return (
    'To move the VM there with its disks, set onHostChange: "migrate". To leave it where it is, point the uri ' +
    'back. The resource option replaceOnChanges: ["uri"] builds a new VM there instead, and destroys this one' +
    (disks ? ` with all the data on its disks ${disks}.` : ".")
  );
}

/** The disks that the VM has, in the pools that the program now gives them. */
function placement(existing: Inputs, inputs: Inputs): Partial<Inputs> {
  const [before, after] = [namedDisks(existing), namedDisks(inputs)];
  const disks = existing.disks?.map(({ pool, ...disk }, index) => {
    const listed = after.find(({ name }) => name === before[index]?.name);
    const newPool = listed ? inputs.disks?.[listed.index]?.pool : pool;
    return newPool === undefined ? disk : { ...disk, pool: newPool };
  });
  return { pool: inputs.pool, disks };
}

export const move: Move<Inputs, Outputs, Host> = {
  isAskedFor: ({ onHostChange }) => onHostChange === "migrate",
  advice,
  placement,
  locate,
  check: checkMove,
  async transfer(hosts, existing, inputs) {
    await waitForTurn(hosts.source.operation, inputs);
    await transfer(hosts, existing, inputs);
  },
  settle,
};
