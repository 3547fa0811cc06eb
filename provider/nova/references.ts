/** Turns the names in a program into the cloud's records and proves them free, changing nothing. */
import { InputError, TakenError } from "../lifecycle/errors";
import {
  findVolume,
  imagesNamed,
  isUuid,
  listNames,
  type Nic,
  path,
  type Port,
  portWith,
  resolveNetwork,
  resolvePort,
  resolveSecurityGroup,
  resolveVolume,
  type Session,
  theOnly,
} from "../openstack";
import type { Identified } from "./aliases";
import { type FloatingIpSource, requireFloatingIpFree, resolveFloatingIp } from "../openstack/floating-ip";
import type { Flavor, Image } from "./api";
import type { Inputs } from "./schema";

export interface Resolved {
  image?: Image;
  flavor?: Flavor;
  /** With ids in place of names. */
  nics: Nic[];
  groupIds: string[];
  volumeIds: string[];
  hasMultiattach: boolean;
  floating?: FloatingIpSource;
  /** Everything that was looked up. */
  named: (Identified | undefined)[];
}

export async function findImage(session: Session, id: string): Promise<Image | undefined> {
  return session.service("image").find<Image>(path`/images/${id}`);
}

async function resolveImage(session: Session, reference: string): Promise<Image> {
  let image = isUuid(reference) ? await findImage(session, reference) : undefined;
  if (!image) {
    const named = await imagesNamed<Image>(session, reference);
    const active = named.filter(({ status }) => status === "active");
    image = theOnly(active.length > 0 ? active : named, "image", reference, "image");
  }
  if (!image) {
    throw new InputError(
      "image",
      `no image has the name or id "${reference}". See \`openstack image list\`. A hidden image, or ` +
        "another project's community image, goes only by its id.",
    );
  }
  if (image.status === "active") return image;
  throw new InputError("image", `"${reference}" is ${image.status}. Choose an image that is active.`);
}

export async function findFlavor(session: Session, id: string): Promise<Flavor | undefined> {
  return (await session.service("compute").find<{ flavor: Flavor }>(path`/flavors/${id}`))?.flavor;
}

export async function resolveFlavor(session: Session, reference: string): Promise<Flavor> {
  const query = { is_public: "None" };
  const all = await session.service("compute").list<Flavor>("/flavors/detail", "flavors", { query });
  const named = all.filter(({ name }) => name === reference);
  const flavor = all.find(({ id }) => id === reference) ?? theOnly(named, "flavor", reference, "flavor");
  if (flavor) return flavor;
  throw new InputError(
    "flavor",
    `no flavor has the name or id "${reference}". Use one of: ${listNames(all)}.`,
  );
}

async function resolveNic(session: Session, { network, port, fixedIp }: Nic, index: number) {
  if (port !== undefined) {
    const found = await resolvePort(session, port, `networks[${index}].port`);
    return { found, nic: { port: found.id } };
  }
  const found = await resolveNetwork(session, network ?? "", `networks[${index}].network`);
  return { found, nic: { network: found.id, fixedIp } };
}

/** Looks up whichever of the inputs are given. */
export async function resolve(session: Session, inputs: Inputs): Promise<Resolved> {
  const { networks = [], securityGroups = [], volumes = [] } = inputs;
  const [image, flavor, floating, nics, groups, disks] = await Promise.all([
    inputs.image === undefined ? undefined : resolveImage(session, inputs.image),
    inputs.flavor === undefined ? undefined : resolveFlavor(session, inputs.flavor),
    inputs.floatingIp && resolveFloatingIp(session, inputs.floatingIp),
    Promise.all(networks.map((nic, index) => resolveNic(session, nic, index))),
    Promise.all(securityGroups.map((one, i) => resolveSecurityGroup(session, one, `securityGroups[${i}]`))),
    Promise.all(volumes.map((one, index) => resolveVolume(session, one, `volumes[${index}]`))),
  ]);
  const ids = (things: Identified[]) => [...new Set(things.map(({ id }) => id))];
  return {
    image,
    flavor,
    floating,
    nics: nics.map(({ nic }) => nic),
    groupIds: ids(groups),
    volumeIds: ids(disks),
    hasMultiattach: disks.some(({ multiattach }) => multiattach),
    named: [image, flavor, floating?.pool, ...nics.map(({ found }) => found), ...groups, ...disks],
  };
}

/** Stops if another server holds a port, an address or a volume that this one needs. */
export async function requireFree(session: Session, resolved: Resolved, serverId?: string): Promise<void> {
  const neutron = session.service("network");
  const refuse = (what: string, holder: string | null | undefined) => {
    if (holder && holder !== serverId) throw new TakenError(what, holder);
  };
  const portAt = async (id: string) => (await neutron.get<{ port: Port }>(path`/ports/${id}`)).port;

  for (const { network, port, fixedIp } of resolved.nics) {
    if (port) refuse(`The port ${port}`, (await portAt(port)).device_id);
    if (!network || !fixedIp) continue;
    const holder = await portWith(session, network, fixedIp);
    refuse(`The address ${fixedIp}`, holder && (holder.device_id || `the port ${holder.id}`));
  }
  for (const id of resolved.volumeIds) {
    const volume = await findVolume(session, id);
    if (!volume?.multiattach) refuse(`The volume ${id}`, volume?.attachments[0]?.server_id);
  }
  const portIds = resolved.nics.flatMap(({ port }) => port ?? []);
  if (resolved.floating) await requireFloatingIpFree(session, resolved.floating, portIds, serverId);
}
