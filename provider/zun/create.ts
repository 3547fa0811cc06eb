import { isIPv6 } from "node:net";
import type { CreateContext } from "../lifecycle/definition";
import { InputError, messageOf, TakenError } from "../lifecycle/errors";
import { markLabels, NONCE_LABEL } from "../lifecycle/marks";
import { asText, hasStatus, requireMicroversions, type Session, toRequest, withoutUnset } from "../openstack";
import { waitUntilRun } from "./actions";
import { Zun } from "./api";
import { fields, type Inputs, type Outputs, VOLUMES_LABEL } from "./fields";
import { attachedTo } from "./networks";
import { findMarked, observe } from "./read";
import { type Attachment, type References, requireFree, resolveReferences } from "./references";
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
}

function netOf({ networkId, port, fixedIp }: Attachment) {
  if (port) return { port: port.id };
  return {
    network: networkId,
    ...(fixedIp && { [isIPv6(fixedIp) ? "v6-fixed-ip" : "v4-fixed-ip"]: fixedIp }),
  };
}

export function createRequest(inputs: Inputs, parts: Parts, microversion: string): Record<string, unknown> {
  return withoutUnset({
    ...toRequest(fields, inputs, microversion),
    labels: { ...asText(inputs.labels), ...parts.labels },
    security_groups: parts.securityGroupIds,
    mounts: Object.entries(parts.volumeIds).map(([destination, source]) => ({ source, destination })),
    nets: parts.attachments.map(netOf),
  });
}

function explained(error: unknown, { name }: Creating): unknown {
  if (hasStatus(error, 409) && /already exists/.test(error.detail))
    return new TakenError(`The name "${name}"`, name);
  if (!hasStatus(error, 403)) return error;
  if (error.detail.includes("image_pull_policy")) {
    return new InputError(
      "imagePullPolicy",
      `this cloud lets only an administrator set it. Leave it out. ${error.message}`,
    );
  }
  if (!/external network/i.test(error.detail)) return error;
  return new InputError(
    "networks",
    `only an administrator can attach an external network. Use a floating IP. ${error.message}`,
  );
}

/** With no container there is no state, so nothing would ever delete its volumes. */
async function removeUnusedVolumes(context: Creating): Promise<void> {
  const { nonce } = context.mark;
  try {
    if ((await findMarked(context, context)).some((marked) => marked.nonce === nonce)) return;
    await removeVolumes(context, await volumesMarked(context.session, nonce));
  } catch (error) {
    context.warn(
      `Volumes with the property ${NONCE_LABEL}=${nonce} may be left, for the next \`pulumi up\` to use: ${messageOf(error)}`,
    );
  }
}

/** Makes the volumes and the container, or takes over those of an interrupted run. */
async function make(context: Creating, zun: Zun, inputs: Inputs, references: References) {
  const { session, mark } = context;
  const sized = newVolumesIn(inputs.mounts);
  const usesCinder = sized.length > 0 || (context.resumed && session.offers("volume"));
  const given = Object.fromEntries(references.volumes.map(({ mountPath, volume }) => [mountPath, volume.id]));
  let made: Record<string, string> | undefined;
  try {
    const id = await context.createOnce(async () => {
      await requireFree(session, references);
      made = usesCinder ? await provideVolumes(context, sized) : {};
      const labels = {
        ...markLabels(mark),
        ...(sized.length > 0 && { [VOLUMES_LABEL]: String(sized.length) }),
      };
      const parts = { ...references, labels, volumeIds: { ...given, ...made } };
      return (await zun.run(createRequest(inputs, parts, zun.version))).uuid;
    });
    made ??= sized.length > 0 ? assignVolumes(await volumesMarked(session, mark.nonce), sized) : {};
    return { id, volumeIds: { ...given, ...made } };
  } catch (error) {
    if (usesCinder) await removeUnusedVolumes(context);
    throw explained(error, context);
  }
}

export async function create(context: Creating, inputs: Inputs): Promise<Outputs> {
  const { session } = context;
  const [zun, references] = await Promise.all([Zun.of(session), resolveReferences(session, inputs)]);
  requireMicroversions(fields, inputs, "Zun", zun.version);
  const __volumeNonce = newVolumesIn(inputs.mounts).length > 0 ? context.mark.nonce : undefined;
  context.record({ __ids: references.ids, __volumeNonce });
  const { id, volumeIds } = await make(context, zun, inputs, references);
  context.record({ volumeIds });

  const container = await waitUntilRun(zun, id, context);
  // With no networks listed Zun has chosen one, which goes if the program later lists its own.
  const outputs = { volumeIds, __ids: references.ids, __networks: Object.keys(attachedTo(container)) };
  context.record(outputs);
  const names = references.attachments.flatMap(({ networkId, networkName }) =>
    networkName ? [[networkId, networkName] as const] : [],
  );
  return (await observe(session, container, { inputs, outputs }, Object.fromEntries(names))).outputs;
}
