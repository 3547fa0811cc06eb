import type { Context, Update } from "../../lifecycle/definition";
import type { Host } from "../host";
import type { XmlElement } from "../xml";
import * as api from "./api";
import { refuseIfInUse } from "./delete";
import { dhcpChanges } from "./dhcp";
import { fields, type Inputs, type Outputs, xmlFields } from "./fields";
import { outputsOf } from "./read";
import { requireTaken } from "./read-back";
import { dnsDomainXml } from "./xml";

/** Whether `dnsDomain` needs a restart, as libvirt cannot change it live. Throws if that would cut VMs off. */
export async function checkRestart(
  host: Host,
  network: api.Network,
  { dnsDomain }: Inputs,
): Promise<boolean> {
  if (!network.live || dnsDomainXml.read(network.live) === dnsDomain) return false;
  await refuseIfInUse(host, network, "dnsDomain: changing it restarts the network, which");
  return true;
}

export async function update(
  { session: host }: Context<Host>,
  change: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const { existing, inputs, changed, repair, failedUpdates } = change;
  const applies = (name: keyof Inputs) =>
    fields[name].change === "update" && (changed.has(name) || (repair && inputs[name] !== undefined));
  const edited = (original: XmlElement) => {
    const xml = structuredClone(original);
    for (const { name, wire } of xmlFields) {
      const former = [existing.inputs, ...failedUpdates].map((values) => values[name]);
      if (applies(name)) wire.write(xml, inputs[name], former);
    }
    return xml;
  };

  const network = await api.requireNetwork(host, existing.id);
  const { ref } = network;
  const restart = applies("dnsDomain") && (await checkRestart(host, network, inputs));
  // The running network goes first: libvirt checks each entry there, and a refusal leaves the definition alone.
  if (network.live) await api.updateLive(host, ref, (live) => dhcpChanges(live, edited(live)));
  await api.define(host, edited(network.defined));
  if (restart) await api.stop(host, ref);
  await api.start(host, ref);
  if (applies("autostart") && inputs.autostart !== undefined)
    await api.setAutostart(host, ref, inputs.autostart);
  const updated = await api.requireNetwork(host, existing.id);
  requireTaken(updated, inputs, applies);
  return outputsOf(updated);
}
