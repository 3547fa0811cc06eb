import type { Context, Existing, Observation, Search } from "../../lifecycle/definition";
import { isSame } from "../../lifecycle/fields";
import type { Host } from "../host";
import { xdr } from "../rpc";
import { listNetworks, type Network, networkNamed, readNetwork } from "./api";
import { fields, type Inputs, type Outputs, xmlFields } from "./fields";
import { bridgeXml, cidrXml, ipv4Of, markOf } from "./xml";

export function outputsOf({ ref, defined, live = defined }: Network): Outputs {
  return {
    name: ref.name,
    bridge: bridgeXml.read(live),
    cidr: cidrXml.read(live),
    gateway: ipv4Of(live)?.gateway,
  };
}

export async function read(
  { session }: Context<Host>,
  { id, inputs, imported }: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const network = await readNetwork(session, id);
  if (!network) return undefined;
  const { ref, defined, live, autostart } = network;
  // A change to the running network is drift, and so is one that waits in its definition.
  const values = xmlFields.map(({ name, wire }) => {
    const now = wire.read(live ?? defined, inputs[name]);
    return [name, isSame(fields[name], now, inputs[name]) ? wire.read(defined, inputs[name]) : now] as const;
  });
  // Our own networks have the default `dhcp` in state even where they have no subnet.
  const lacksDhcp = imported && !ipv4Of(defined);
  return {
    outputs: outputsOf(network),
    observed: { ...Object.fromEntries(values), ...(lacksDhcp && { dhcp: false }), name: ref.name, autostart },
    unhealthy: live ? undefined : { reason: "it is stopped", repair: "update" },
  };
}

export async function networksWithSubnet(host: Host, cidr: string) {
  return (await listNetworks(host, "active")).filter(({ xml }) => cidrXml.read(xml) === cidr);
}

export async function findMarked({ session }: Context<Host>, { mark }: Search) {
  return (await listNetworks(session, "all")).flatMap(({ ref, xml }) => {
    const { nonce, owner } = markOf(xml) ?? {};
    const marked = nonce === mark.nonce || owner === mark.owner;
    // A copy made with `virsh net-dumpxml` has the mark, but not the UUID.
    return marked && nonce === ref.uuid ? [{ id: ref.uuid, nonce }] : [];
  });
}

export async function findId({ session }: Context<Host>, reference: string) {
  const byId = xdr.isUuid(reference) ? await readNetwork(session, reference) : undefined;
  return (byId?.ref ?? (await networkNamed(session, reference)))?.uuid;
}
