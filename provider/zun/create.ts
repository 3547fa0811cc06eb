import { isIPv6 } from "node:net";
import type { CreateContext } from "../lifecycle/definition";
import { InputError, messageOf, TakenError } from "../lifecycle/errors";
import { markLabels, NONCE_LABEL } from "../lifecycle/marks";
import { asText, hasStatus, requireMicroversions, type Session, toRequest, withoutUnset } from "../openstack";
import { releaseFloatingIps } from "../openstack/floating-ip";
import { Zun } from "./api";
import { fields, type Inputs, type Outputs, RESTRICTED, VOLUMES_LABEL } from "./fields";
import { applyFloatingIp, inheritFloatingIp, nextContainerOf } from "./floating-ip";
import { attachedTo } from "./networks";
import { findMarked, observe } from "./read";
import { type Attachment, requireFree, resolveReferences } from "./references";
import { loginIn, provideRegistry, registryName, removeRegistry } from "./registry";
import { waitUntilReady } from "./run-state";
import { assignVolumes, newVolumesIn, provideVolumes, removeVolumes, volumesMarked } from "./volumes";

type Creating = CreateContext<Session, Outputs>;

export function autoName(logicalName: string, suffix: string): string {
  const stem = logicalName.replace(/[^\w.-]+/g, "-").replace(/^[_.-]+/, "");
  return `${stem.slice(0, 200) || "container"}-${suffix}`;
}

/** What a request holds beside the inputs that go into it as they are. */
interface Parts {
  labels: Record<string, string>;
  attachments: Attachment[];
  securityGroupIds: string[];
  /** By mount path. */
  volumeIds: Record<string, string>;
  registryId?: string;
}

function netOf({ networkId, port, fixedIp }: Attachment) {
  if (port) return { port: port.id };
  return {
    network: networkId,
    ...(fixedIp && { [isIPv6(fixedIp) ? "v6-fixed-ip" : "v4-fixed-ip"]: fixedIp }),
  };
}

export function createRequest(inputs: Inputs, parts: Parts, microversion: string): Record<string, unknown> {
  const volumes = Object.entries(parts.volumeIds).map(([destination, source]) => ({ source, destination }));
  const files = (inputs.files ?? []).map(({ path, content }) => ({
    type: "bind",
    source: Buffer.from(content).toString("base64"),
    destination: path,
  }));
  return withoutUnset({
    ...toRequest(fields, inputs, microversion),
    labels: { ...asText(inputs.labels), ...parts.labels },
    security_groups: parts.securityGroupIds,
    mounts: [...volumes, ...files],
    registry: parts.registryId,
    nets: parts.attachments.map(netOf),
  });
}

function explained(error: unknown, { name }: Creating): unknown {
  if (hasStatus(error, 409) && /already exists/.test(error.detail))
    return new TakenError(`The name "${name}"`, name);
  if (hasStatus(error, 404) && /Requested host/.test(error.detail))
    return new InputError("host", "Zun has no such host. Give one from `openstack appcontainer host list`.");
  if (!hasStatus(error, 403)) return error;
  for (const [input, rule] of Object.entries(RESTRICTED)) {
    if (!error.detail.includes(`container:create:${rule}`)) continue;
    return new InputError(
      input,
      `this cloud's policy does not let you set it. Leave it out, or ask an administrator to allow container:create:${rule}.`,
    );
  }
  if (!/external network/i.test(error.detail)) return error;
  return new InputError(
    "networks",
    `only an administrator can attach an external network. Use a floating IP. ${error.message}`,
  );
}

/** Which parts this create may have made before the container. An interrupted one may have had other inputs. */
function possibleParts({ resumed, session }: Creating, inputs: Inputs) {
  return {
    volumes: newVolumesIn(inputs.mounts).length > 0 || (resumed && session.offers("volume")),
    registry: loginIn(inputs) !== undefined || resumed,
  };
}

/** With no container there is no state, so nothing would ever delete its parts. */
async function removeUnusedParts(context: Creating, inputs: Inputs): Promise<void> {
  const { session, mark } = context;
  const { volumes, registry } = possibleParts(context, inputs);
  if (!volumes && !registry && !inputs.floatingIp && !context.replacedId) return;
  try {
    if ((await findMarked(context, context)).some(({ nonce }) => nonce === mark.nonce)) return;
    if (registry) await removeRegistry(context, await Zun.of(session), registryName(mark.nonce));
    if (volumes) await removeVolumes(context, await volumesMarked(session, mark.nonce));
    await releaseFloatingIps(context, nextContainerOf(mark.owner));
  } catch (error) {
    context.warn(
      `Volumes with the property ${NONCE_LABEL}=${mark.nonce}, the registry ${registryName(mark.nonce)} or a ` +
        `floating IP may be left, for the next \`pulumi up\` to use: ${messageOf(error)}`,
    );
  }
}

/** Makes the container and what it needs to exist, or takes over those of an interrupted run. */
async function make(context: Creating, inputs: Inputs) {
  const { session, mark } = context;
  const zun = await Zun.of(session);
  requireMicroversions(fields, inputs, "Zun", zun.version);
  const references = await resolveReferences(session, inputs);
  const [sized, login, possible] = [
    newVolumesIn(inputs.mounts),
    loginIn(inputs),
    possibleParts(context, inputs),
  ];
  const ownRegistry = registryName(mark.nonce);
  context.record({
    __ids: references.ids,
    __volumeNonce: sized.length > 0 ? mark.nonce : undefined,
    __registryName: login && ownRegistry,
  });
  const given = Object.fromEntries(references.volumes.map(({ mountPath, volume }) => [mountPath, volume.id]));
  let made: Record<string, string> | undefined;
  const id = await context.createOnce(async () => {
    await requireFree(session, references);
    made = possible.volumes ? await provideVolumes(context, sized) : {};
    if (possible.registry && !login) await removeRegistry(context, zun, ownRegistry);
    const registryId = login ? await provideRegistry(zun, ownRegistry, login) : references.registryId;
    const labels = {
      ...markLabels(mark),
      ...(sized.length > 0 && { [VOLUMES_LABEL]: String(sized.length) }),
    };
    const parts = { ...references, labels, registryId, volumeIds: { ...given, ...made } };
    return (await zun.create(createRequest(inputs, parts, zun.version), inputs.running !== false)).uuid;
  });
  made ??= sized.length > 0 ? assignVolumes(await volumesMarked(session, mark.nonce), sized) : {};
  return { zun, id, references, volumeIds: { ...given, ...made } };
}

export async function create(context: Creating, inputs: Inputs): Promise<Outputs> {
  const { session } = context;
  const { zun, id, references, volumeIds } = await make(context, inputs).catch(async (error: unknown) => {
    await removeUnusedParts(context, inputs);
    throw explained(error, context);
  });
  const outputs: Partial<Outputs> = { volumeIds, __ids: references.ids };
  const record = (more: Partial<Outputs>) => context.record(Object.assign(outputs, more));
  record({});
  if (inputs.floatingIp) record(await inheritFloatingIp(context, id));
  else await releaseFloatingIps(context, nextContainerOf(context.mark.owner));

  const container = await waitUntilReady(zun, id, inputs, context);
  // With no networks listed Zun has chosen one, which goes if the program later lists its own.
  const declared = references.attachments.map(({ networkId }) => networkId);
  record({ __networks: [...new Set([...declared, ...Object.keys(attachedTo(container))])] });
  if (inputs.floatingIp) record(await applyFloatingIp(context, container, references.floatingIp, outputs));
  const names = references.attachments.flatMap(({ networkId, networkName }) =>
    networkName ? [[networkId, networkName] as const] : [],
  );
  return (await observe(session, container, { inputs, outputs }, Object.fromEntries(names))).outputs;
}
