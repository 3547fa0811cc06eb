import type { CreateContext } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import type { Host } from "../host";
import { element } from "../xml";
import * as api from "./api";
import { type InputsWithDefaults, type Outputs, xmlFields } from "./fields";
import { networksWithSubnet, outputsOf } from "./read";
import { requireTaken } from "./read-back";
import { bridgeXml, markXml } from "./xml";

async function refuseIfTaken(host: Host, id: string, { name = "", cidr, bridge, mode }: InputsWithDefaults) {
  const sameName = await api.networkNamed(host, name);
  if (sameName && sameName.uuid !== id) throw new TakenError(`The name "${name}"`, sameName.uuid);
  const [sameSubnet] = cidr === undefined ? [] : await networksWithSubnet(host, cidr);
  if (sameSubnet && sameSubnet.ref.uuid !== id)
    throw new TakenError(`The subnet ${cidr}`, sameSubnet.ref.name);
  if (bridge === undefined || mode === "bridged") return;
  const sameBridge = (await api.listNetworks(host, "all")).find(({ xml }) => bridgeXml.read(xml) === bridge);
  if (sameBridge && sameBridge.ref.uuid !== id)
    throw new TakenError(`The bridge ${bridge}`, sameBridge.ref.name);
}

export async function create(
  context: CreateContext<Host, Outputs>,
  inputs: InputsWithDefaults,
): Promise<Outputs> {
  const { session: host, name, mark } = context;
  // Its UUID is the mark's nonce, so that defining it twice makes one network.
  const xml = element(
    "network",
    {},
    element("name", {}, name),
    element("uuid", {}, mark.nonce),
    markXml(mark),
  );
  for (const field of xmlFields) field.wire.write(xml, inputs[field.name], []);
  const uuid = await context.createOnce(async () => {
    await refuseIfTaken(host, mark.nonce, inputs);
    return (await api.define(host, xml)).uuid;
  });
  await api.start(host, { name, uuid });
  await api.setAutostart(host, { name, uuid }, inputs.autostart);
  const network = await api.requireNetwork(host, uuid);
  requireTaken(network, inputs, (input) => inputs[input] !== undefined);
  return outputsOf(network);
}
