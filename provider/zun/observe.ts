/** Reads a container back, as outputs and as the inputs that would make it. */
import type { Observation } from "../lifecycle/definition";
import { NONCE_LABEL } from "../lifecycle/marks";
import { namesOf, type Session } from "../openstack";
import type { Container } from "./api";
import { addressesOf, attachedTo, matchEntries } from "./networks";
import { idsOf } from "./references";
import { type Inputs, type Outputs, VOLUMES_LABEL } from "./schema";
import { troubleWith } from "./status";
import { wordsOf } from "./words";

function declaredPart(held: Record<string, string> | null | undefined, declared: object = {}) {
  return Object.fromEntries(Object.entries(held ?? {}).filter(([key]) => Object.hasOwn(declared, key)));
}

function healthcheckOf({ healthcheck }: Container): Inputs["healthcheck"] {
  if (!healthcheck?.test) return undefined;
  const { test, interval, timeout, retries } = healthcheck;
  return {
    command: test,
    ...(interval && { intervalSeconds: interval }),
    ...(timeout && { timeoutSeconds: timeout }),
    ...(retries && { retries }),
  };
}

/** Mounts, hints, the zone and the exposed ports cannot be read back, nor can the pull policy by a member. */
function inputsOf(container: Container, declared: Inputs): Partial<Inputs> {
  const { Name: policy = "no", MaximumRetryCount: retries } = container.restart_policy ?? {};
  // Zun fills an empty one in from the image.
  const isGiven = (command: Inputs["command"]) => wordsOf(command ?? []).length > 0;
  return {
    name: container.name,
    image: container.image,
    ...(container.image_driver && { imageDriver: container.image_driver }),
    ...(isGiven(declared.command) && { command: container.command ?? undefined }),
    ...(isGiven(declared.entrypoint) && { entrypoint: container.entrypoint ?? undefined }),
    cpu: container.cpu ?? undefined,
    memoryMiB: container.memory ? parseInt(container.memory, 10) : undefined,
    environment: declaredPart(container.environment, declared.environment),
    labels: declaredPart(container.labels, declared.labels),
    workdir: container.workdir ?? undefined,
    hostname: container.hostname ?? undefined,
    restartPolicy: Number(retries) > 0 ? `${policy}:${retries}` : policy,
    interactive: container.interactive ?? false,
    tty: container.tty ?? false,
    autoHeal: container.auto_heal ?? false,
    healthcheck: healthcheckOf(container),
  };
}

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
  const unhealthy = troubleWith(container);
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
      ...inputsOf(container, inputs),
      securityGroups: inputs.securityGroups?.filter(hasGroup),
      networks: matches.map(({ observed }) => observed),
    },
  };
}
