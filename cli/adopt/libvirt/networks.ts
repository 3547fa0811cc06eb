import type { Host } from "../../../provider/libvirt/host";
import { provider } from "../../../provider/libvirt/network";
import { listNetworks, requireNetwork } from "../../../provider/libvirt/network/api";
import { leaseIn } from "../../../provider/libvirt/network/dhcp";
import { fields, xmlFields } from "../../../provider/libvirt/network/fields";
import { ipv4Of, markOf } from "../../../provider/libvirt/network/xml";
import { elementsIn, findAll } from "../../../provider/libvirt/xml";
import { withDefaults } from "../../../provider/lifecycle/fields";
import { CannotAdopt, type Description, type Kind } from "../kind";

const EXPRESSED = ["name", "uuid", "metadata", "forward", "bridge", "mac", "domain"];
/** libvirt's own choice. */
const AUTOMATIC_BRIDGE = /^virbr\d+$/;

async function describe(host: Host, id: string): Promise<Description> {
  const { ref, defined, autostart } = await requireNetwork(host, id);
  const defaults = withDefaults(fields, {});
  const read = Object.fromEntries(
    xmlFields.map(({ name, wire }) => [name, wire.read(defined, defaults[name])]),
  );
  if (!fields.mode.schema.safeParse(read.mode).success)
    throw new CannotAdopt(`its mode is ${String(read.mode)}`);
  const ip = ipv4Of(defined)?.ip;
  const hosts = findAll(ip, "dhcp/host");
  const leases = hosts.filter(({ attributes }) => attributes.mac && attributes.ip);
  const inputs = {
    name: ref.name,
    ...read,
    bridge: read.mode !== "bridged" && AUTOMATIC_BRIDGE.test(String(read.bridge)) ? undefined : read.bridge,
    leases: leases.map(leaseIn),
    autostart,
  };
  const others = [
    ...elementsIn(defined).filter((child) => child !== ip && !EXPRESSED.includes(child.name)),
    ...hosts.filter((entry) => !leases.includes(entry)),
    ...["tftp", "dhcp/bootp"].flatMap((path) => findAll(ip, path)),
  ];
  return { inputs, unmanaged: others.map(({ name }) => `<${name}>`) };
}

export const networks: Kind<Host> = {
  name: "network",
  className: "LibvirtNetwork",
  definition: provider.definition,
  reachedBy: "uri",
  async list({ session: host }) {
    return (await listNetworks(host, "all")).map(({ ref, xml }) => ({
      id: ref.uuid,
      name: ref.name,
      marked: markOf(xml)?.nonce === ref.uuid,
      describe: () => describe(host, ref.uuid),
    }));
  },
};
