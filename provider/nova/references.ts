/** Turns the names in a program into the cloud's records and proves them free, changing nothing. */
import { InputError, TakenError } from "../lifecycle/errors";
import {
  findVolume,
  imagesNamed,
  isUuid,
  type Listed,
  listNames,
  type Network,
  type Nic,
  onlyMatch,
  path,
  type Port,
  portWith,
  resolveNetwork,
  resolvePort,
  resolveSecurityGroup,
  resolveVolume,
  type Session,
} from "../openstack";
import { type FloatingIpSource, requireFloatingIpFree, resolveFloatingIp } from "../openstack/floating-ip";
import { type Flavor, findImage, type Image } from "./api";
import type { Inputs } from "./fields";

export interface Resolved {
  image?: Image;
  flavor?: Flavor;
  /** With ids in place of names. */
  nics: Nic[];
  /** Those on which Nova is to make a port. */
  networks: Network[];
  groupIds: string[];
  volumeIds: string[];
  hasMultiattach: boolean;
  floatingIp?: FloatingIpSource;
  /** Everything that was looked up. */
  objects: (Listed | undefined)[];
}

async function resolveImage(session: Session, reference: string): Promise<Image> {
  let image = isUuid(reference) ? await findImage(session, reference) : undefined;
  if (!image) {
    const named = await imagesNamed<Image>(session, reference);
    const active = named.filter(({ status }) => status === "active");
    image = onlyMatch(active.length > 0 ? active : named, "image", reference, "image");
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

export async function resolveFlavor(session: Session, reference: string): Promise<Flavor> {
  const query = { is_public: "None" };
  const all = await session.service("compute").list<Flavor>("/flavors/detail", "flavors", { query });
  const named = all.filter(({ name }) => name === reference);
  const flavor = all.find(({ id }) => id === reference) ?? onlyMatch(named, "flavor", reference, "flavor");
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
  return { found, network: found, nic: { network: found.id, fixedIp } };
}

/** Looks up whichever of the inputs are given. */
export async function resolveReferences(session: Session, inputs: Inputs): Promise<Resolved> {
  const { networks = [], securityGroups = [], volumes = [] } = inputs;
  const [image, flavor, floatingIp, nics, groups, disks] = await Promise.all([
    inputs.image === undefined ? undefined : resolveImage(session, inputs.image),
    inputs.flavor === undefined ? undefined : resolveFlavor(session, inputs.flavor),
    inputs.floatingIp && resolveFloatingIp(session, inputs.floatingIp),
    Promise.all(networks.map((nic, index) => resolveNic(session, nic, index))),
    Promise.all(securityGroups.map((one, i) => resolveSecurityGroup(session, one, `securityGroups[${i}]`))),
    Promise.all(volumes.map((one, index) => resolveVolume(session, one, `volumes[${index}]`))),
  ]);
  const ids = (objects: Listed[]) => [...new Set(objects.map(({ id }) => id))];
  return {
    image,
    flavor,
    floatingIp,
    nics: nics.map(({ nic }) => nic),
    networks: nics.flatMap(({ network }) => network ?? []),
    groupIds: ids(groups),
    volumeIds: ids(disks),
    hasMultiattach: disks.some(({ multiattach }) => multiattach),
    objects: [image, flavor, floatingIp?.pool, ...nics.map(({ found }) => found), ...groups, ...disks],
  };
}

/** Stops if another server uses a port, an address or a volume that this one needs. */
export async function requireFree(session: Session, resolved: Resolved, serverId?: string): Promise<void> {
  const neutron = session.service("network");
  const refuse = (what: string, user: string | null | undefined) => {
    if (user && user !== serverId) throw new TakenError(what, user);
  };

  for (const { network, port, fixedIp } of resolved.nics) {
    if (port)
      refuse(`The port ${port}`, (await neutron.get<{ port: Port }>(path`/ports/${port}`)).port.device_id);
    if (!network || !fixedIp) continue;
    const user = await portWith(session, network, fixedIp);
    refuse(`The address ${fixedIp}`, user && (user.device_id || `the port ${user.id}`));
  }
  for (const id of resolved.volumeIds) {
    const volume = await findVolume(session, id);
    if (!volume?.multiattach) refuse(`The volume ${id}`, volume?.attachments[0]?.server_id);
  }
  const portIds = resolved.nics.flatMap(({ port }) => port ?? []);
  if (resolved.floatingIp) await requireFloatingIpFree(session, resolved.floatingIp, portIds, serverId);
}
