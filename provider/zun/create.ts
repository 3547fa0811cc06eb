import type { Context, CreateContext, Marked, Search } from "../lifecycle/definition";
import { InputError, messageOf, TakenError } from "../lifecycle/errors";
import { markLabels, NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { hasStatus, type Session } from "../openstack";
import { waitUntilRun } from "./actions";
import { Zun } from "./api";
import { attachedTo } from "./networks";
import { observe } from "./observe";
import { type References, requireFree, resolveReferences } from "./references";
import { createRequest, requireSupport } from "./request";
import { type Inputs, type Outputs, VOLUMES_LABEL } from "./schema";
import { assignVolumes, newVolumesIn, provideVolumes, removeVolumes, volumesMarked } from "./volumes";

type Creating = CreateContext<Session, Outputs>;

export async function findMarked({ session }: Context<Session>, { mark }: Search): Promise<Marked[]> {
  const containers = await (await Zun.of(session)).list();
  return containers
    .filter(({ labels }) => labels?.[NONCE_LABEL] === mark.nonce || labels?.[OWNER_LABEL] === mark.owner)
    .map(({ uuid, labels }) => ({ id: uuid, nonce: labels?.[NONCE_LABEL] }));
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
  requireSupport(inputs, zun.version);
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
