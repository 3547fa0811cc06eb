import { pick } from "../../../provider/lifecycle/fields";
import { isMark, NONCE_LABEL } from "../../../provider/lifecycle/marks";
import { provider } from "../../../provider/nova";
import {
  findFlavor,
  findImage,
  type Port,
  type Server,
  type ServerWithPorts,
  withPorts,
} from "../../../provider/nova/api";
import { attachedVolumeIds } from "../../../provider/nova/volumes";
import {
  findVolume,
  resolvePort,
  resolveVolume,
  type Session,
  type Volume,
} from "../../../provider/openstack";
import { type Description, type Kind, Reference } from "../kind";
import { floatingIpOf, groupNames, nameOrId, networkEntry } from "./networks";

/** The name that Nova gives to the zone of hosts that are in no other. */
const DEFAULT_ZONE = "nova";

async function volumesOf(session: Session, server: Server) {
  const found = await Promise.all(attachedVolumeIds(server).map((id) => findVolume(session, id)));
  const deviceOf = ({ attachments }: Volume) =>
    attachments.find((one) => one.server_id === server.id)?.device ?? "";
  const volumes = found
    .filter((one) => one !== undefined)
    .sort((a, b) => deviceOf(a).localeCompare(deviceOf(b)));
  const root = server.image ? undefined : volumes.find(({ bootable }) => bootable === "true");
  const others = volumes.filter((volume) => volume !== root);
  return {
    root,
    volumes: await Promise.all(others.map((volume) => nameOrId(session, resolveVolume, volume))),
  };
}

/** Neutron does not know that order. */
function inOrderOfNics({ addresses = {}, ports }: ServerWithPorts): Port[] {
  const macs = Object.values(addresses).flatMap((all) => all.map((one) => one["OS-EXT-IPS-MAC:mac_addr"]));
  return ports.toSorted((a, b) => macs.indexOf(a.mac_address) - macs.indexOf(b.mac_address));
}

async function describe(session: Session, listed: Server): Promise<Description> {
  const server = await withPorts(session, listed);
  const [image, flavor, { root, volumes }] = await Promise.all([
    server.image ? findImage(session, server.image.id) : undefined,
    findFlavor(session, server.flavor.id),
    volumesOf(session, server),
  ]);
  // Nova gives no name to a port that it makes.
  const networks = inOrderOfNics(server).map(async (port) =>
    port.name ? { port: await nameOrId(session, resolvePort, port) } : networkEntry(session, port.network_id),
  );
  const made = server.ports.filter((port) => !port.name && port.port_security_enabled !== false);
  const groups = made[0]?.security_groups?.filter((id) =>
    made.every((port) => port.security_groups?.includes(id)),
  );
  const { floatingIp, unmanaged } = floatingIpOf(server.floatingIps);
  const zone = server["OS-EXT-AZ:availability_zone"];
  const inputs = {
    name: server.name,
    image: image && new Reference(image.name || image.id, "image", image.id, "id"),
    flavor: flavor?.name,
    keyName: server.key_name ?? undefined,
    availabilityZone: zone && zone !== DEFAULT_ZONE ? zone : undefined,
    networks: await Promise.all(networks),
    securityGroups: await groupNames(session, groups ?? []),
    volumes,
    floatingIp,
    configDrive: Boolean(server.config_drive) || undefined,
    metadata: pick(server.metadata, (key) => !isMark(key)),
  };
  if (root) unmanaged.push(`the volume ${root.id} that it boots from`);
  if (server.image && !image) unmanaged.push("its image, which has been deleted");
  if (!flavor) unmanaged.push("its flavor, which has been deleted");
  return { inputs, unmanaged };
}

export const servers: Kind<Session> = {
  name: "server",
  className: "NovaServer",
  definition: provider.definition,
  reachedBy: "cloud",
  service: "compute",
  async list({ session }) {
    return (await session.service("compute").list<Server>("/servers/detail", "servers")).map((server) => ({
      id: server.id,
      name: server.name,
      marked: NONCE_LABEL in server.metadata,
      describe: () => describe(session, server),
    }));
  },
};
