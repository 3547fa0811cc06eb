/** Finds the images, networks, ports, security groups and volumes that a program names. */
import { InputError } from "../lifecycle/errors";
import type { Path } from "../lifecycle/paths";
import { suggestName } from "../lifecycle/problems";
import { path } from "./service";
import type { Session } from "./session";
import type { Volume } from "./volumes";

export interface Listed {
  id: string;
  name?: string | null;
}

export interface Network extends Listed {
  name: string;
  status: string;
  subnets: string[];
  project_id?: string;
  shared?: boolean;
  "router:external"?: boolean;
  port_security_enabled?: boolean;
}

export interface Port extends Listed {
  name: string;
  network_id: string;
  device_id: string;
  device_owner: string;
  mac_address: string;
  fixed_ips: { subnet_id: string; ip_address: string }[];
  security_groups?: string[];
}

interface SecurityGroup extends Listed {
  name: string;
  project_id?: string;
}

export const isUuid = (text: string): boolean => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

export const listNames = (things: Listed[]): string => things.map(({ id, name }) => name || id).join(", ");

/** The one match, if there is any. */
export function onlyMatch<T extends { id: string }>(
  matches: readonly T[],
  noun: string,
  reference: string,
  field: Path | string,
): T | undefined {
  if (matches.length <= 1) return matches[0];
  const ids = matches.map(({ id }) => id).sort();
  throw new InputError(
    field,
    `${ids.length} ${noun}s are named "${reference}": ${ids.join(", ")}. Give the id of one.`,
  );
}

/** @param listing Filters that widen Glance's usual listing, such as to hidden images. */
export async function imagesNamed<T extends Listed>(
  session: Session,
  name: string,
  listing: Record<string, string> = {},
): Promise<T[]> {
  // Without the operator, Glance takes what comes before a colon in the name for one.
  const query = { ...listing, name: `eq:${name}` };
  const listed = await session.service("image").list<T>("/images", "images", { query });
  // Some databases compare names without regard to case.
  return listed.filter((image) => image.name === name);
}

/** The names of some of Neutron's objects. */
export async function namesOf(
  session: Session,
  collection: "networks" | "ports" | "security-groups",
  ids: string[],
): Promise<{ id: string; name: string }[]> {
  // With no filter, Neutron would list them all.
  if (ids.length === 0) return [];
  const query = { id: ids, fields: ["id", "name"] };
  return session.service("network").list(`/${collection}`, collection.replace("-", "_"), { query });
}

/** The port that holds an address, as far as this project can see. */
export async function portWith(
  session: Session,
  networkId: string,
  address: string,
): Promise<Port | undefined> {
  const query = { network_id: networkId, fixed_ips: `ip_address=${address}` };
  return (await session.service("network").list<Port>("/ports", "ports", { query }))[0];
}

interface Collection {
  noun: string;
  service: "network" | "volume";
  route: string;
  /** The key of one object in a reply. A list has its plural. */
  key: string;
  /** Where the listing has whole objects, if not at `route`. */
  detailed?: string;
}

const MAX_SUGGESTIONS = 20;

function resolver<T extends Listed>(
  { noun, service: type, route, key, detailed }: Collection,
  prefer?: (matches: T[], session: Session) => T[],
) {
  return async (session: Session, reference: string, field: Path | string): Promise<T> => {
    const service = session.service(type);
    const byId =
      isUuid(reference) && (await service.find<Record<string, T>>(route + path`/${reference.toLowerCase()}`));
    if (byId && byId[key]) return byId[key];
    const listed = await service.list<T>(detailed ?? route, `${key}s`, { query: { name: reference } });
    // Some databases compare names without regard to case.
    const named = listed.filter(({ name }) => name === reference);
    const match = onlyMatch(prefer?.(named, session) ?? named, noun, reference, field);
    if (match) return match;

    const page = await service.get<Record<string, T[]>>(route, { query: { limit: MAX_SUGGESTIONS } });
    const names = [...new Set(page[`${key}s`]?.flatMap(({ name }) => name || []))];
    const isComplete = names.length > 0 && (page[`${key}s`]?.length ?? 0) < MAX_SUGGESTIONS;
    const advice =
      isComplete && !isUuid(reference)
        ? suggestName(reference, names)
        : "Create it first, or correct the reference.";
    throw new InputError(
      field,
      `no ${noun} has the name or id "${reference}" in ${session.location.label}. ${advice}`,
    );
  };
}

export const resolveNetwork = resolver<Network>({
  noun: "network",
  service: "network",
  route: "/networks",
  key: "network",
});

/** For networks on which a port is to be made with security groups. Nova and Zun fail only once they are building. */
export function requirePortSecurity(networks: Network[]): void {
  const open = networks.find((network) => network.port_security_enabled === false);
  if (!open) return;
  throw new InputError(
    "securityGroups",
    `cannot apply on the network "${open.name || open.id}", which has port security turned off. Remove them, or ` +
      "make a port on that network and give it as port.",
  );
}

export const resolvePort = resolver<Port>({ noun: "port", service: "network", route: "/ports", key: "port" });

export const resolveSecurityGroup = resolver<SecurityGroup>(
  { noun: "security group", service: "network", route: "/security-groups", key: "security_group" },
  // An administrator sees every project's "default".
  (groups, { projectId }) => {
    const own = groups.filter((group) => group.project_id === projectId);
    return own.length > 0 ? own : groups;
  },
);

export const resolveVolume = resolver<Volume>({
  noun: "volume",
  service: "volume",
  route: "/volumes",
  detailed: "/volumes/detail",
  key: "volume",
});
