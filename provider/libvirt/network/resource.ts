/** LibvirtNetwork. Its id is its UUID. */
import { isDeepStrictEqual } from "node:util";
import type { Observation } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import { defineProvider } from "../../lifecycle/old-definition";
import { type Host, hostConnector, hostFields } from "../host";
import { autoName } from "../names";
import { xdr } from "../rpc";
import { vmsMentioning, type VmView } from "../vms";
import { attributeAt, findAll } from "../xml";
import { addressOf, subnetOf } from "./addresses";
import * as api from "./api";
import { checkGateway, checkInputs, type Inputs, isSameLeases, schema } from "./schema";
import { addressingOf, edited, markOf, newNetwork, settingsOf } from "./xml";

interface Outputs {
  name: string;
  bridge: string | undefined;
  cidr: string | undefined;
  gateway: string | undefined;
}

const EDITABLE = ["dhcp", "leases", "dnsDomain", "autostart"] as const;

function outputsOf({ ref, live, defined }: api.Network): Outputs {
  const addressing = addressingOf(live ?? defined);
  const bridge = attributeAt(live ?? defined, "bridge", "name");
  return { name: ref.name, bridge, cidr: addressing?.subnet.cidr, gateway: addressing?.gateway };
}

/** A change to the running network is drift, and so is one that waits in its definition. */
function observe(network: api.Network, declared: Inputs): Observation<Inputs, Outputs> {
  const defined = settingsOf(network.defined, declared);
  const live = network.live ? settingsOf(network.live, declared) : defined;
  const isAsDeclared = (field: keyof Inputs) =>
    field === "leases"
      ? isSameLeases(live.leases ?? [], declared.leases ?? [])
      : isDeepStrictEqual(live[field], declared[field]);
  const drifted = Object.entries(live).filter(([field]) => !isAsDeclared(field as keyof Inputs));
  return {
    outputs: outputsOf(network),
    observed: {
      ...defined,
      ...Object.fromEntries(drifted),
      name: network.ref.name,
      autostart: network.autostart,
    },
    unhealthy: network.live ? undefined : { reason: "it is stopped", repair: "update" },
  };
}

/** libvirt takes the bridge away from under running VMs, and does not plug them in again. */
async function refuseIfInUse(host: Host, { ref, live }: api.Network, what: string): Promise<void> {
  // The network's own count of connections starts again from zero whenever a lease is changed.
  const isPlugged = ({ xml, live }: VmView) =>
    live &&
    findAll(xml, "devices/interface/source").some(({ attributes }) => attributes.network === ref.name);
  const names = (live ? await vmsMentioning(host, [ref.name]) : [])
    .filter(isPlugged)
    .map((vm) => vm.ref.name);
  if (names.length === 0) return;
  throw new Error(
    `${what} would cut off the running VMs on the network "${ref.name}": ${names.sort().join(", ")}. ` +
      "Stop them, or move them to another network, first.",
  );
}

const RESTART = "dnsDomain: changing it restarts the network, which";

/** libvirt cannot change the domain of a running network. */
function needsRestart({ live }: api.Network, dnsDomain: string | undefined): boolean {
  return live !== undefined && attributeAt(live, "domain", "name") !== dnsDomain;
}

async function holdersOfSubnet(host: Host, cidr: string) {
  return (await api.listNetworks(host, "active")).filter(
    ({ xml }) => addressingOf(xml)?.subnet.cidr === cidr,
  );
}

async function refuseIfTaken(
  host: Host,
  id: string,
  { name = "", cidr, bridge, mode }: Inputs,
): Promise<void> {
  const namesake = await api.networkNamed(host, name);
  if (namesake && namesake.uuid !== id) throw new TakenError(`The name "${name}"`, namesake.uuid);
  const [neighbour] = cidr === undefined ? [] : await holdersOfSubnet(host, cidr);
  if (neighbour && neighbour.ref.uuid !== id) throw new TakenError(`The subnet ${cidr}`, neighbour.ref.name);
  if (bridge === undefined || mode === "bridged") return;
  const owner = (await api.listNetworks(host, "all")).find(
    ({ xml }) => attributeAt(xml, "bridge", "name") === bridge,
  );
  if (owner && owner.ref.uuid !== id) throw new TakenError(`The bridge ${bridge}`, owner.ref.name);
}

const gatewayFor = (cidr: string | undefined) => cidr && addressOf(subnetOf(cidr).first);

export const provider = defineProvider<Inputs, Outputs, Host, "mode" | "dhcp" | "autostart">({
  noun: "network",
  schema,
  fields: {
    ...hostFields,
    name: "replace",
    mode: "replace",
    cidr: "replace",
    bridge: "replace",
    dhcp: "update",
    leases: { effect: "update", same: isSameLeases },
    dnsDomain: "update",
    autostart: "update",
  },
  defaults: { mode: "nat", dhcp: true, autostart: true },
  connector: hostConnector(),
  autoName,
  derived: { gateway: ["cidr"] },

  inspect: (_operation, known, unknown) => checkInputs(known, unknown),

  async validate(context, known, _unknown, olds) {
    if (known.cidr === undefined || known.cidr === olds?.cidr) return;
    checkGateway(known, gatewayFor(known.cidr));
    // Only a warning, since the holder may be the very network that this one replaces.
    for (const { ref, xml } of await holdersOfSubnet(context.session, known.cidr)) {
      if (!markOf(xml)) context.warn(`cidr: the network "${ref.name}" has this subnet, and only one can.`);
    }
  },

  async review({ session: host }, { existing, inputs, changed, replacing, deleteFirst }) {
    const network = await api.readNetwork(host, existing.id);
    if (!network) return;
    if (deleteFirst) await refuseIfInUse(host, network, "Replacing it");
    if (replacing) return;
    checkGateway(inputs, outputsOf(network).gateway);
    if (changed.has("dnsDomain") && needsRestart(network, inputs.dnsDomain))
      await refuseIfInUse(host, network, RESTART);
  },

  claims(inputs, outputs) {
    const { name, mode, cidr = outputs.cidr, bridge = outputs.bridge } = inputs;
    const held = { name, subnet: cidr, bridge: mode === "bridged" ? undefined : bridge };
    return Object.entries(held).flatMap(([what, value]) => (value === undefined ? [] : [`${what} ${value}`]));
  },

  async find({ session }, { mark }) {
    return (await api.listNetworks(session, "all")).flatMap(({ ref, xml }) => {
      const { nonce, owner } = markOf(xml) ?? {};
      // A copy made with `virsh net-dumpxml` has the labels, but not the UUID.
      const marked = nonce === mark.nonce || owner === mark.owner;
      return marked && nonce === ref.uuid ? [{ id: ref.uuid, nonce }] : [];
    });
  },

  async lookup({ session }, reference) {
    const byId = xdr.isUuid(reference) ? await api.readNetwork(session, reference) : undefined;
    return (byId?.ref ?? (await api.networkNamed(session, reference)))?.uuid;
  },

  async create(context, inputs) {
    const { session: host, name, mark } = context;
    const id = await context.createOnce(async () => {
      await refuseIfTaken(host, mark.nonce, inputs);
      return (await api.define(host, newNetwork(name, inputs, mark))).uuid;
    });
    await api.start(host, { name, uuid: id });
    await api.setAutostart(host, { name, uuid: id }, inputs.autostart);
    return outputsOf(await api.requireNetwork(host, id));
  },

  async read({ session }, { id, inputs }) {
    const network = await api.readNetwork(session, id);
    return network && observe(network, inputs);
  },

  async update({ session: host }, { existing, inputs, changed, repair, failedUpdates }) {
    const network = await api.requireNetwork(host, existing.id);
    const { ref } = network;
    const fields = new Set(
      EDITABLE.filter((field) => changed.has(field) || (repair && inputs[field] !== undefined)),
    );
    const formerLeases = [existing.inputs, ...failedUpdates].flatMap(({ leases = [] }) => leases);
    const edit = { inputs, fields, formerLeases };
    const restart = fields.has("dnsDomain") && needsRestart(network, inputs.dnsDomain);
    if (restart) await refuseIfInUse(host, network, RESTART);
    // The running network goes first: libvirt checks each entry there, and a refusal leaves the definition alone.
    if (network.live) await api.editLive(host, ref, edit);
    await api.define(host, edited(network.defined, edit));
    if (restart) await api.stop(host, ref);
    await api.start(host, ref);
    if (fields.has("autostart") && inputs.autostart !== undefined)
      await api.setAutostart(host, ref, inputs.autostart);
    return outputsOf(await api.requireNetwork(host, existing.id));
  },

  async delete({ session: host }, { id }) {
    const network = await api.readNetwork(host, id);
    if (!network) return;
    await refuseIfInUse(host, network, "Deleting it");
    await api.remove(host, network.ref);
  },
});
