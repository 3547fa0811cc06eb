/** Finds a container, and reads it back as outputs and as the inputs that would make it. */
import type { Context, Existing, Marked, Observation, ReadContext, Search } from "../lifecycle/definition";
import { NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { fromResponse, isUuid, namesOf, type Session, onlyMatch } from "../openstack";
import { warnOfFloatingIps } from "../openstack/floating-ip";
import { hasFailedCreate } from "./actions";
import { type Container, Zun } from "./api";
import { fields, type Inputs, type Outputs, VOLUMES_LABEL } from "./fields";
import { readFloatingIp } from "./floating-ip";
import { addressesOf, attachedTo, matchEntries } from "./networks";
import { idsOf } from "./references";
import { loginIn, ownRegistryName } from "./registry";
import { exitCodeOf, healthOf } from "./status";
import { newVolumesIn, volumesMarked } from "./volumes";

const MAX_LOG_LINES = 1000;
const MAX_LOG_LENGTH = 64 * 1024;
/** Zun cannot filter by label, and a listing of a whole project would slow every create for the sake of a warning. */
const SEARCHED_WITHOUT_JOURNAL = 50;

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

async function logsOf(session: Session, { uuid, status }: Container, { waitFor }: Inputs) {
  if (waitFor !== "exit" || status !== "Stopped") return undefined;
  return (await (await Zun.of(session)).log(uuid, MAX_LOG_LINES))?.slice(-MAX_LOG_LENGTH);
}

/** @param knownNames Network names by id that were just looked up. */
export async function observe(
  session: Session,
  container: Container,
  { inputs, outputs, imported }: { inputs: Inputs; outputs: Partial<Outputs>; imported?: boolean },
  knownNames: Record<string, string> = {},
): Promise<Observation<Inputs, Outputs>> {
  const attached = attachedTo(container);
  const [networks, ids, floatingIp, logs] = await Promise.all([
    namesOf(
      session,
      "networks",
      Object.keys(attached).filter((id) => !(id in knownNames)),
    ),
    learnIds(session, container, inputs, outputs.__ids ?? {}),
    inputs.floatingIp || imported
      ? readFloatingIp(session, container, inputs.floatingIp, outputs)
      : undefined,
    logsOf(session, container, inputs),
  ]);
  const names = { ...knownNames, ...Object.fromEntries(networks.map(({ id, name }) => [id, name])) };
  const matches = matchEntries(container, inputs.networks ?? [], names, ids);
  const declaredIds = matches.map(({ networkId }) => networkId);
  const inOrder = [...declaredIds, ...Object.keys(attached).sort()].map((id) => attached[id] ?? []);
  const first = inOrder.find((addresses) => addresses.length > 0) ?? [];
  const unhealthy = (await hasFailedCreate(await Zun.of(session), container))
    ? ({ reason: "Zun failed in creating it", repair: "replace" } as const)
    : healthOf(container, inputs);
  const hasWorked = outputs.__keptForData ?? ["Running", "Stopped", "Paused"].includes(outputs.status ?? "");
  const isKept =
    unhealthy?.repair === "replace" &&
    !container.status.startsWith("Delet") &&
    hasWorked &&
    newVolumesIn(inputs.mounts).length > 0;
  const hasGroup = (group: string) =>
    container.security_groups?.includes(ids[`group ${group}`] ?? group.toLowerCase());
  return {
    unhealthy: isKept ? undefined : unhealthy,
    outputs: {
      name: container.name,
      status: container.status,
      addresses: addressesOf(container, names),
      ipAddress: (first.find(({ version }) => version === 4) ?? first[0])?.addr,
      floatingIpAddress: floatingIp?.floating_ip_address,
      volumeIds: outputs.volumeIds ?? {},
      exitCode: exitCodeOf(container),
      logs,
      __ids: ids,
      __networks: [...new Set([...(outputs.__networks ?? []), ...declaredIds])],
      __volumeNonce: volumeNonceOf(container),
      __registryName: loginIn(inputs) && ownRegistryName(container),
      __floatingIpId: (inputs.floatingIp && floatingIp?.id) ?? outputs.__floatingIpId,
      __replacedPortId: outputs.__replacedPortId,
      __keptForData: isKept || undefined,
    },
    observed: {
      ...fromResponse(fields, container, inputs),
      securityGroups: inputs.securityGroups?.filter(hasGroup),
      floatingIp: floatingIp && inputs.floatingIp,
      networks: matches.map(({ observed }) => observed),
    },
  };
}

/** A refresh changes nothing, and is the last that Pulumi hears of a container that has gone. */
async function warnOfParts(context: Context<Session>, zun: Zun, { id, outputs }: Existing<Inputs, Outputs>) {
  const { __volumeNonce: nonce, __registryName: registry } = outputs;
  const volumes = nonce ? await volumesMarked(context.session, nonce) : [];
  if (volumes.length > 0) {
    context.warn(
      `The container has gone, but its data has not: ${volumes.map(({ id }) => id).join(", ")}. Mount those volumes by volumeId, or delete them.`,
    );
  }
  if (registry && (await zun.registries(registry)).length > 0) {
    context.warn(
      `The container has gone, but its registry login has not. Delete it with \`openstack appcontainer registry delete ${registry}\`.`,
    );
  }
  await warnOfFloatingIps(context, { noun: "container", id });
}

export async function read(
  context: ReadContext<Session>,
  existing: Existing<Inputs, Outputs>,
): Promise<Observation<Inputs, Outputs> | undefined> {
  const zun = await Zun.of(context.session);
  const container = await zun.find(existing.id);
  if (container) return observe(context.session, container, existing);
  if (context.refreshing) await warnOfParts(context, zun, existing);
  return undefined;
}

export async function findMarked(
  { session }: Context<Session>,
  { mark, oncePerRun }: Search,
): Promise<Marked[]> {
  const zun = await Zun.of(session);
  const containers = await (oncePerRun?.(() => zun.newest(SEARCHED_WITHOUT_JOURNAL)) ?? zun.list());
  return containers
    .filter(({ labels }) => labels?.[NONCE_LABEL] === mark.nonce || labels?.[OWNER_LABEL] === mark.owner)
    .map(({ uuid, labels }) => ({ id: uuid, nonce: labels?.[NONCE_LABEL] }));
}

export async function findId({ session }: Context<Session>, reference: string): Promise<string | undefined> {
  const zun = await Zun.of(session);
  const byId = isUuid(reference) ? await zun.find(reference.toLowerCase()) : undefined;
  if (byId) return byId.uuid;
  const named = (await zun.list(reference)).filter(({ name }) => name === reference);
  return onlyMatch(
    named.map(({ uuid }) => ({ id: uuid })),
    "container",
    reference,
    "id",
  )?.id;
}
