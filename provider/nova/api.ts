/** The records of Nova and Neutron that a server is made of, and the calls that read them. */
import type { Listing } from "../lifecycle/shared-listing";
import { atLeast, path, type Port as KnownPort, type Service, type Session } from "../openstack";
import { type FloatingIp, floatingIpsOn } from "../openstack/floating-ip";

export interface Server {
  id: string;
  name: string;
  status: string;
  /** Empty text for a server that boots from a volume. */
  image: { id: string } | "";
  flavor: { id: string };
  metadata: Record<string, string>;
  key_name?: string | null;
  config_drive?: string;
  addresses?: Record<string, { "OS-EXT-IPS-MAC:mac_addr"?: string }[]>;
  accessIPv4?: string;
  accessIPv6?: string;
  fault?: { message: string };
  "OS-EXT-AZ:availability_zone"?: string;
  "OS-EXT-STS:task_state"?: string | null;
  "OS-SRV-USG:launched_at"?: string | null;
  "os-extended-volumes:volumes_attached"?: { id: string; delete_on_termination?: boolean }[];
}

export interface Flavor {
  id: string;
  name: string;
  ram: number;
  disk: number;
}

export interface Image {
  id: string;
  name: string | null;
  status: string;
  min_ram: number;
  min_disk: number;
  size: number | null;
  virtual_size?: number | null;
}

export interface Port extends KnownPort {
  port_security_enabled?: boolean;
  created_at?: string;
}

export interface ServerWithPorts extends Server {
  ports: Port[];
  floatingIps: FloatingIp[];
}

/** The microversions at which what we use came or went. */
export const VERSIONS = {
  deleteOnTermination: "2.3",
  tags: "2.52",
  multiattach: "2.60",
  volumeType: "2.67",
  /** Ports whose QoS policy guarantees bandwidth. */
  portResources: "2.72",
};

export async function offers(session: Session, version: string): Promise<boolean> {
  return atLeast((await session.service("compute").microversions()).max, version);
}

/** Nova at the first of these microversions that it offers, or else at its oldest. */
export async function novaAt(session: Session, ...versions: string[]): Promise<Service> {
  const nova = session.service("compute");
  const { max } = await nova.microversions();
  return nova.at(versions.find((version) => atLeast(max, version)));
}

export const isDeleted = ({ status }: Server): boolean => status === "DELETED" || status === "SOFT_DELETED";

/** Nova goes on showing a deleted server for a while. */
export async function findServerEvenIfDeleted(session: Session, id: string): Promise<Server | undefined> {
  const nova = await novaAt(session, VERSIONS.deleteOnTermination);
  return (await nova.find<{ server: Server }>(path`/servers/${id}`))?.server;
}

export async function findServer(session: Session, id: string): Promise<Server | undefined> {
  const server = await findServerEvenIfDeleted(session, id);
  return server && isDeleted(server) ? undefined : server;
}

export async function getServer(session: Session, id: string): Promise<Server> {
  const server = await findServer(session, id);
  if (!server)
    throw new Error(`The server ${id} has been deleted. Run \`pulumi up --refresh\` to make another.`);
  return server;
}

/** Those that last, and by which Nova's filter finds no other servers. */
const BUSY_STATUSES = ["BUILD", "REBUILD", "RESIZE", "REBOOT", "HARD_REBOOT"];

/** With no status, all that are not deleted. */
export function serverListing(session: Session, id: string, status?: string): Listing | undefined {
  if (status !== undefined && !BUSY_STATUSES.includes(status)) return undefined;
  const list = () =>
    session.service("compute").list<{ id: string }>("/servers", "servers", { query: { status } });
  return session.listing(`servers ${status}`, id, async () => (await list()).map((server) => server.id));
}

export async function sendAction(session: Session, id: string, action: object): Promise<void> {
  await session.service("compute").post(path`/servers/${id}/action`, action);
}

interface Action {
  action: string;
  request_id: string;
  /** "Error" when it failed. */
  message: string | null;
}

/** A resize or a detachment that fails leaves no fault on the server, only an entry among its actions. */
export async function lastAction(session: Session, id: string, action: string): Promise<Action | undefined> {
  const nova = session.service("compute");
  const newestFirst = await nova.list<Action>(path`/servers/${id}/os-instance-actions`, "instanceActions");
  return newestFirst.find((one) => one.action === action);
}

/** Oldest first. */
export async function portsOf(session: Session, serverId: string): Promise<Port[]> {
  const query = { device_id: serverId };
  const ports = await session.service("network").list<Port>("/ports", "ports", { query });
  const age = (port: Port) => `${port.created_at} ${port.id}`;
  return ports.sort((a, b) => age(a).localeCompare(age(b)));
}

export async function withPorts(session: Session, server: Server): Promise<ServerWithPorts> {
  const ports = await portsOf(session, server.id);
  return { ...server, ports, floatingIps: await floatingIpsOn(session, ports) };
}

export function findImage(session: Session, id: string): Promise<Image | undefined> {
  return session.service("image").find<Image>(path`/images/${id}`);
}

export async function findFlavor(session: Session, id: string): Promise<Flavor | undefined> {
  return (await session.service("compute").find<{ flavor: Flavor }>(path`/flavors/${id}`))?.flavor;
}
