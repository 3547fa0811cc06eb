import { randomBytes } from "node:crypto";
import type { Context, CreateContext } from "../lifecycle/definition";
import { messageOf } from "../lifecycle/errors";
import { type Mark, markLabels, markTags } from "../lifecycle/marks";
import { connector, type Session, toRequest, withoutUnset } from "../openstack";
import { setFloatingIp } from "../openstack/floating-ip";
import { waitForServer } from "./actions";
import { novaAt, offers, portsOf, VERSIONS } from "./api";
import { requireImageAndFlavor } from "./check";
import { deleteServer } from "./delete";
import { base64, fields, type Inputs, type Outputs } from "./fields";
import { withNames } from "./names";
import { inDeclaredOrder } from "./ports";
import { waitForAddress } from "./read";
import { requireFree, type Resolved, resolveReferences } from "./references";
import { buildProgress } from "./status";
import { blockDevices } from "./volumes";

const CLEAN_UP_MS = 5 * 60_000;

/** Made here rather than by Nova, which tells its own only in a reply that may be lost. */
function newPassword(): string {
  for (;;) {
    const password = randomBytes(15).toString("base64url");
    // Windows wants three kinds of character.
    if (/^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[a-zA-Z\d]+$/.test(password)) return password;
  }
}

/** Best first. Nova refuses some volumes and ports at an older one, but only the one with tags still has files. */
function microversionsFor({ files }: Inputs): string[] {
  const { portResources, volumeType, multiattach, tags } = VERSIONS;
  return files?.length ? [tags] : [portResources, volumeType, multiattach, tags];
}

/** @param hasTags Whether the cloud is new enough for tags, and so also requires `networks`. */
export function serverRequest(inputs: Inputs, resolved: Resolved, mark: Mark, hasTags: boolean) {
  const networks = resolved.nics.map(({ network, port, fixedIp }) => ({
    uuid: network,
    port,
    fixed_ip: fixedIp,
  }));
  return withoutUnset({
    ...toRequest(fields, inputs),
    // Hypervisors no longer write files to the disk, and the metadata service never has them.
    ...(inputs.files?.length && { config_drive: true }),
    imageRef: inputs.bootVolume ? "" : resolved.image?.id,
    flavorRef: resolved.flavor?.id,
    block_device_mapping_v2: blockDevices(inputs, resolved),
    networks: networks.length === 0 && hasTags ? "auto" : networks,
    security_groups: resolved.groupIds.map((name) => ({ name })),
    // The labels are what counts. Tags repeat them because Nova can search by tag, and not by metadata.
    metadata: { ...inputs.metadata, ...markLabels(mark) },
    tags: hasTags ? Object.values(markTags(mark)) : undefined,
  });
}

/** The failure may have been the deadline, so this has one of its own. */
async function deleteFailedServer(context: Context<Session>, inputs: Inputs, id: string): Promise<void> {
  const operation = { ...context, signal: AbortSignal.timeout(CLEAN_UP_MS), progress: () => undefined };
  try {
    const { session } = await connector.connect(inputs, operation);
    await deleteServer({ ...operation, session }, { id, inputs, outputs: {} });
    context.warn(`The server ${id} failed, and was deleted as deleteOnFailure asks.`);
  } catch (error) {
    context.warn(`The server ${id} failed, and could not be deleted: ${messageOf(error)}`);
  }
}

export async function create(context: CreateContext<Session, Outputs>, inputs: Inputs): Promise<Outputs> {
  const { session } = context;
  requireImageAndFlavor(inputs);
  const resolved = await resolveReferences(session, inputs);
  const adminPassword = inputs.adminPassword ?? newPassword();
  const hasTags = await offers(session, VERSIONS.tags);
  const request = serverRequest({ ...inputs, adminPassword }, resolved, context.mark, hasTags);
  // Nova quotes a value that it refuses, and these are no longer in the form that the program gave.
  context.hide([adminPassword, request.user_data, inputs.files?.map(({ content }) => base64(content))]);

  const recorded: Partial<Outputs> = {};
  const record = (outputs: Partial<Outputs>) => context.record(Object.assign(recorded, outputs));
  record({
    __aliases: withNames({}, resolved.objects),
    imageId: resolved.image?.id,
    adminPassword: inputs.adminPassword,
  });
  const id = await context.createOnce(async () => {
    await requireFree(session, resolved);
    record({ adminPassword });
    const nova = await novaAt(session, ...microversionsFor(inputs));
    return (await nova.post<{ server: { id: string } }>("/servers", { server: request })).server.id;
  });
  if (recorded.adminPassword === undefined) {
    context.warn(
      "The interrupted run took the admin password with it. Set adminPassword to give it a new one.",
    );
  }

  try {
    let server = await waitForServer(context, id, buildProgress);
    if (resolved.floatingIp) {
      const ports = inDeclaredOrder({}, resolved.nics, await portsOf(session, id));
      record({
        __floatingIpId: await setFloatingIp(context, { noun: "server", id, ports }, resolved.floatingIp),
      });
    }
    if (inputs.waitForMetadata)
      server = await waitForServer(context, id, (built) => buildProgress(built, inputs.waitForMetadata));
    return await waitForAddress(context, id, inputs, recorded, server);
  } catch (error) {
    if (inputs.deleteOnFailure) await deleteFailedServer(context, inputs, id);
    throw error;
  }
}
