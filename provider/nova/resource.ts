import type { Context } from "../lifecycle/definition";
import { defineProvider } from "../lifecycle/old-definition";
import {
  cloudCredentials,
  cloudFields,
  connector,
  isSameSet,
  isUuid,
  type Session,
  theOnly,
} from "../openstack";
import type { Identified } from "./aliases";
import { findServer } from "./api";
import { create, findMarked } from "./create";
import { deleteServer } from "./delete";
import { claims, compare, losses, review } from "./replacement";
import { type Inputs, type Outputs, schema, userDataText } from "./schema";
import { read } from "./survey";
import { update } from "./update";
import { validate } from "./validate";

const fileTexts = (files: NonNullable<Inputs["files"]>) =>
  files.map(({ path, content }) => `${path}\0${content}`);

async function lookup({ session }: Context<Session>, reference: string): Promise<string | undefined> {
  if (isUuid(reference) && (await findServer(session, reference))) return reference;
  // The filter is a regular expression, whose escapes differ between databases.
  const query = { name: reference.replace(/[^\w -]/gu, ".*") };
  const similar = await session.service("compute").list<Identified>("/servers", "servers", { query });
  const named = similar.filter(({ name }) => name === reference);
  return theOnly(named, "server", reference, "import")?.id;
}

export const provider = defineProvider<Inputs, Outputs, Session, never>({
  noun: "server",
  schema,
  fields: {
    ...cloudFields,
    name: "update",
    image: "replace",
    flavor: "update",
    keyName: "replace",
    securityGroups: { effect: "update", same: isSameSet },
    availabilityZone: "replace",
    networks: "update",
    bootVolume: "replace",
    volumes: { effect: "update", same: isSameSet },
    floatingIp: "update",
    userData: { effect: "replace", same: (a, b) => userDataText(a) === userDataText(b) },
    configDrive: "replace",
    files: { effect: "replace", same: (a, b) => isSameSet(fileTexts(a), fileTexts(b)) },
    metadata: "update",
    adminPassword: "update",
    // These three change nothing on the server, but `ipAddress` has to be chosen again.
    sshInterface: "update",
    ipVersion: "update",
    ignoreCidrs: "update",
    waitForMetadata: "state",
    deleteOnFailure: "state",
  },
  connector,
  credentials: (inputs) => [...cloudCredentials(), ["adminPassword"]],
  derived: {
    imageId: ["image"],
    flavorId: ["flavor"],
    ipAddress: ["networks", "floatingIp"],
    publicIps: ["networks", "floatingIp"],
    privateIps: ["networks"],
    floatingIpAddress: ["floatingIp"],
    connection: ["networks", "floatingIp"],
    __aliases: ["image", "flavor", "networks", "securityGroups", "volumes", "floatingIp"],
  },
  secretOutputs: () => ["adminPassword"],
  validate,
  compare,
  review,
  claims,
  losses,
  find: findMarked,
  lookup,
  create,
  read,
  update,
  delete: (context, { id, outputs }) => deleteServer(context, id, outputs.__storage?.volumeIds),
});
