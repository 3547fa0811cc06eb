import { defineProvider } from "../lifecycle/provider";
import { changedSince, cloudCredentials, connector, isUuid, type Session, theOnly } from "../openstack";
import { Zun } from "./api";
import { create, findMarked } from "./create";
import { remove } from "./delete";
import { fields } from "./fields";
import { observe } from "./observe";
import { resolveReferences } from "./references";
import { claims, compare, losses, review } from "./replacement";
import { requireSupport } from "./request";
import { type Inputs, type Outputs, schema } from "./schema";
import { update } from "./update";
import { volumesMarked } from "./volumes";
import { shellOperatorIn } from "./words";

export const provider = defineProvider<Inputs, Outputs, Session, never>({
  noun: "container",
  schema,
  fields,
  connector,
  credentials: cloudCredentials,
  derived: {
    addresses: ["networks"],
    ipAddress: ["networks"],
    volumeIds: ["mounts"],
    __networks: ["networks"],
    __ids: ["networks", "mounts", "securityGroups"],
  },

  autoName(logicalName, suffix) {
    const stem = logicalName.replace(/[^\w.-]+/g, "-").replace(/^[_.-]+/, "");
    return `${stem.slice(0, 200) || "container"}-${suffix}`;
  },

  inspect(operation, { command, image }) {
    if (image?.includes("@")) {
      operation.warn(
        'image: Zun ignores a digest, and runs the tag, or else "latest". Pin the image by a tag.',
      );
    }
    const operator = shellOperatorIn(command ?? []);
    if (!operator) return;
    operation.warn(
      `command: no shell runs it, so ${operator} is passed on as a word. For a shell, write ["sh", "-c", "…"].`,
    );
  },

  async validate({ session }, known, _unknown, olds) {
    const [zun] = await Promise.all([Zun.of(session), resolveReferences(session, changedSince(olds, known))]);
    requireSupport(known, zun.version);
  },

  compare,
  review,
  claims,
  losses,
  find: findMarked,
  create,
  update,
  delete: remove,

  async lookup({ session }, reference) {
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
  },

  async read(context, existing) {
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
  },
});
