import type { Context } from "../../lifecycle/definition";
import type { Host } from "../host";
import { vmsMentioning } from "../vms";
import { findAll } from "../xml";
import { type Network, readNetwork, remove } from "./api";

/** libvirt takes the bridge away from under running VMs, and does not plug them in again. */
export async function refuseIfInUse(
  host: Host,
  { ref: { name }, live }: Network,
  action: string,
): Promise<void> {
  if (!live) return;
  // The network's own count of connections starts again from zero whenever a lease is changed.
  const users = (await vmsMentioning(host, [name])).filter(
    (vm) =>
      vm.live && findAll(vm.xml, "devices/interface/source").some((nic) => nic.attributes.network === name),
  );
  if (users.length === 0) return;
  const names = users.map(({ ref }) => ref.name).sort();
  throw new Error(
    `${action} would cut off the running VMs on the network "${name}": ${names.join(", ")}. ` +
      "Stop them, or move them to another network, first.",
  );
}

export async function deleteNetwork({ session: host }: Context<Host>, { id }: { id: string }): Promise<void> {
  const network = await readNetwork(host, id);
  if (!network) return;
  await refuseIfInUse(host, network, "Deleting it");
  await remove(host, network.ref);
}
