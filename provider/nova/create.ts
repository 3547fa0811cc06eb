import { randomBytes } from "node:crypto";
import type { Context, CreateContext, Marked, Search } from "../lifecycle/definition";
import { messageOf } from "../lifecycle/errors";
import { markTags, NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { connector, type Session } from "../openstack";
import { withNames } from "./aliases";
import { novaAt, offers, portsOf, type Server, VERSIONS } from "./api";
import { deleteServer } from "./delete";
import { setFloatingIp } from "../openstack/floating-ip";
import { inDeclaredOrder } from "./nics";
import { waitForServer } from "./power";
import { requireFree, resolve } from "./references";
import { serverRequest, versionsFor } from "./request";
import type { Inputs, Outputs } from "./schema";
import { buildProgress } from "./status";
import { waitForAddress } from "./survey";
import { requireBasics } from "./validate";

const CLEAN_UP_MS = 5 * 60_000;

export async function findMarked({ session }: Context<Session>, { mark }: Search): Promise<Marked[]> {
  const byTag = await offers(session, VERSIONS.tags);
  const query = byTag ? { "tags-any": Object.values(markTags(mark)).join(",") } : undefined;
  const servers = await (
    await novaAt(session, VERSIONS.tags)
  ).list<Server>("/servers/detail", "servers", { query });
  return servers
    .filter(({ metadata }) => metadata[NONCE_LABEL] === mark.nonce || metadata[OWNER_LABEL] === mark.owner)
    .map(({ id, metadata }) => ({ id, nonce: metadata[NONCE_LABEL] }));
}

/** Made here rather than by Nova, which tells its own only in a reply that may be lost. */
function newPassword(): string {
  for (;;) {
    const password = randomBytes(15).toString("base64url");
    // Windows wants three kinds of character.
    if (/^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[a-zA-Z\d]+$/.test(password)) return password;
  }
}

/** The failure may have been the deadline, so this has one of its own. */
async function discard(context: Context<Session>, inputs: Inputs, id: string): Promise<void> {
  const operation = { ...context, signal: AbortSignal.timeout(CLEAN_UP_MS), progress: () => undefined };
  try {
    const { session } = await connector.connect(inputs, operation);
    await deleteServer({ ...operation, session }, id);
    context.warn(`The server ${id} failed, and was deleted as deleteOnFailure asks.`);
  } catch (error) {
    context.warn(`The server ${id} failed, and could not be deleted: ${messageOf(error)}`);
  }
}

export async function create(context: CreateContext<Session, Outputs>, inputs: Inputs): Promise<Outputs> {
  const { session } = context;
  requireBasics(inputs);
  const resolved = await resolve(session, inputs);
  const password = inputs.adminPassword ?? newPassword();
  const hasTags = await offers(session, VERSIONS.tags);
  const server = serverRequest({ ...inputs, adminPassword: password }, resolved, context.mark, hasTags);
  // Nova quotes a value that it refuses, and these are no longer in the form that the program gave.
  context.hide([password, server.user_data, server.personality?.map(({ contents }) => contents)]);

  const memory = {
    __aliases: withNames({}, resolved.named),
    imageId: resolved.image?.id,
    adminPassword: inputs.adminPassword,
  };
  context.record(memory);
  const id = await context.createOnce(async () => {
    await requireFree(session, resolved);
    context.record(Object.assign(memory, { adminPassword: password }));
    const nova = await novaAt(session, ...versionsFor(inputs));
    return (await nova.post<{ server: { id: string } }>("/servers", { server })).server.id;
  });
  if (memory.adminPassword === undefined) {
    context.warn(
      "The interrupted run took the admin password with it. Set adminPassword to give it a new one.",
    );
  }

  try {
    let latest = await waitForServer(context, id, buildProgress);
    let __floatingIpId: string | undefined;
    if (resolved.floating) {
      const ports = inDeclaredOrder({}, resolved.nics, await portsOf(session, id));
      __floatingIpId = await setFloatingIp(context, { noun: "server", id, ports }, resolved.floating);
      context.record({ __floatingIpId });
    }
    if (inputs.waitForMetadata)
      latest = await waitForServer(context, id, (built) => buildProgress(built, inputs.waitForMetadata));
    return await waitForAddress(context, id, inputs, { ...memory, __floatingIpId }, latest);
  } catch (error) {
    if (inputs.deleteOnFailure) await discard(context, inputs, id);
    throw error;
  }
}
