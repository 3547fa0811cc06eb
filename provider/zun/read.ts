/** Finds a container, and reads it back as outputs and as the inputs that would make it. */
import type { Context, Existing, Marked, Observation, Search } from "../lifecycle/definition";
import { NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { fromResponse, isUuid, namesOf, type Session, theOnly } from "../openstack";
import { type Container, Zun } from "./api";
import { fields, type Inputs, type Outputs, VOLUMES_LABEL } from "./fields";
import { addressesOf, attachedTo, matchEntries } from "./networks";
import { idsOf } from "./references";
import { healthOf } from "./status";
import { volumesMarked } from "./volumes";

/** Adds the names of the container's groups and ports, where the inputs have one that is not known yet. */
async function learnIds(
  session: Session,
  container: Container,
  inputs: Inputs,
  known: Record<string, string>,
) {
  const isNew = (kind: string, reference?: string) =>
    reference !== undefined &&
    !(`${kind} ${reference}` in known) &&
    !Object.values(known).includes(reference);
  const groupIds = inputs.securityGroups?.some((group) => isNew("group", group))
    ? container.security_groups
    : [];
  const addresses = inputs.networks?.some(({ port }) => isNew("port", port))
    ? Object.values(attachedTo(container)).flat()
    : [];
  const [groups, ports] = await Promise.all([
    namesOf(session, "security-groups", groupIds ?? []),
    namesOf(
      session,
      "ports",
      addresses.map(({ port }) => port),
    ),
  ]);
  return { ...known, ...idsOf("group", groups), ...idsOf("port", ports) };
}

export function volumeNonceOf({ labels }: Container): string | undefined {
  return labels?.[VOLUMES_LABEL] ? labels[NONCE_LABEL] : undefined;
}

/** @param knownNames Network names by id that were just looked up. */
export async function observe(
  session: Session,
  container: Container,
  { inputs, outputs }: { inputs: Inputs; outputs: Partial<Outputs> },
  knownNames: Record<string, string> = {},
): Promise<Observation<Inputs, Outputs>> {
  const attached = attachedTo(container);
  const [networks, ids] = await Promise.all([
    namesOf(
      session,
      "networks",
      Object.keys(attached).filter((id) => !(id in knownNames)),
    ),
    learnIds(session, container, inputs, outputs.__ids ?? {}),
  ]);
  const names = { ...knownNames, ...Object.fromEntries(networks.map(({ id, name }) => [id, name])) };
  const matches = matchEntries(container, inputs.networks ?? [], names, ids);
  const declaredIds = matches.map(({ networkId }) => networkId);
  const inOrder = [...declaredIds, ...Object.keys(attached).sort()].map((id) => attached[id] ?? []);
  const first = inOrder.find((addresses) => addresses.length > 0) ?? [];
  const unhealthy = healthOf(container);
  const hasGroup = (group: string) =>
    container.security_groups?.includes(ids[`group ${group}`] ?? group.toLowerCase());
  return {
    unhealthy,
    outputs: {
      name: container.name,
      status: container.status,
      addresses: addressesOf(container, names),
      ipAddress: (first.find(({ version }) => version === 4) ?? first[0])?.addr,
      volumeIds: outputs.volumeIds ?? {},
      __ids: ids,
      __networks: [...new Set([...(outputs.__networks ?? []), ...declaredIds])],
      __volumeNonce: volumeNonceOf(container),
    },
    observed: {
      ...fromResponse(fields, container, inputs),
      securityGroups: inputs.securityGroups?.filter(hasGroup),
      networks: matches.map(({ observed }) => observed),
    },
  };
}

export async function read(
  context: Context<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const { session } = context;
  const container = await (await Zun.of(session)).find(existing.id);
  if (container) return observe(session, container, existing);
  const nonce = existing.outputs.__volumeNonce;
  const left = nonce ? await volumesMarked(session, nonce) : [];
  if (left.length > 0) {
    context.warn(
      `The container has gone, but its data has not: ${left.map(({ id }) => id).join(", ")}. Mount those volumes by volumeId, or delete them.`,
    );
  }
  return undefined;
}

export async function findMarked({ session }: Context<Session>, { mark }: Search): Promise<Marked[]> {
  const containers = await (await Zun.of(session)).list();
  return containers
    .filter(({ labels }) => labels?.[NONCE_LABEL] === mark.nonce || labels?.[OWNER_LABEL] === mark.owner)
    .map(({ uuid, labels }) => ({ id: uuid, nonce: labels?.[NONCE_LABEL] }));
}

export async function findId({ session }: Context<Session>, reference: string): Promise<string | undefined> {
  const zun = await Zun.of(session);
  const byId = isUuid(reference) ? await zun.find(reference.toLowerCase()) : undefined;
  if (byId) return byId.uuid;
  const named = (await zun.list(reference)).filter(({ name }) => name === reference);
  return theOnly(
    named.map(({ uuid }) => ({ id: uuid })),
    "container",
    reference,
    "id",
  )?.id;
}
