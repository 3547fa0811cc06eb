/** `LibvirtDomain`. See docs/libvirt-domain.md. */
import { isDeepStrictEqual } from "node:util";
import { urlCredentials } from "../../images";
import { type Definition, defineProvider } from "../../lifecycle/old-definition";
import { type Host, hostConnector, hostFields } from "../host";
import { autoName } from "../names";
import { compare } from "./compare";
import { shutdownSeconds } from "./job";
import { findMarked } from "./neighbours";
import type { Outputs } from "./outputs";
import { read } from "./read";
import { removeVm } from "./remove";
import { review } from "./review";
import { DEFAULTS, type Inputs, schema } from "./schema";
import { inspect, validate } from "./validate";
import { Vm } from "./vm";
import { create, update } from "./write";
import { cpusIn } from "./xml/cpuset";
import { piecesOf } from "./xml/extra";

function claims({ name, nics = [], disks = [] }: Inputs, outputs: Partial<Outputs>): string[] {
  const macs = [...(outputs.macs ?? []), ...nics.flatMap(({ mac }) => mac?.toLowerCase() ?? [])];
  const attached = outputs.__holdings?.disks.filter(({ origin }) => origin !== "made") ?? [];
  const volumes = [...disks.flatMap(({ volume }) => volume ?? []), ...attached.map(({ path }) => path)];
  return [
    ...(name === undefined ? [] : [`name ${name}`]),
    ...macs.map((mac) => `MAC ${mac}`),
    ...volumes.map((volume) => `volume ${volume}`),
  ];
}

const definition: Definition<Inputs, Outputs, Host, keyof typeof DEFAULTS> = {
  noun: "VM",
  schema,
  defaults: DEFAULTS,
  connector: hostConnector<Inputs>(),
  fields: {
    ...hostFields,
    name: "update",
    type: "update",
    arch: "replace",
    machine: "update",
    vcpus: "update",
    maxVcpus: "update",
    cpuset: { effect: "update", same: (a, b) => isDeepStrictEqual(cpusIn(a), cpusIn(b)) },
    cpuMode: "update",
    memoryMiB: "update",
    firmware: "update",
    loader: "update",
    pool: "state",
    disks: "update",
    nics: "update",
    rng: "update",
    vnc: "update",
    console: "update",
    guestAgent: "update",
    extraXml: { effect: "update", same: (a, b) => isDeepStrictEqual(piecesOf(a), piecesOf(b)) },
    running: "update",
    autostart: "update",
    restart: "state",
    shutdownTimeoutSeconds: "state",
    waitFor: "update",
    seed: "update",
    onSeedChange: "state",
    hostname: "update",
    user: "update",
    sshKeys: "update",
    files: "update",
    saltMinion: "update",
    cloudInit: "update",
  },
  timeoutMinutes: (inputs) => Math.max(10, 8 + shutdownSeconds(inputs) / 60),
  autoName,

  credentials: ({ disks }) => [
    ...urlCredentials({ disks }),
    ["vnc", "password"],
    ["saltMinion", "privateKey"],
  ],
  derived: {
    connection: ["user"],
    macs: ["nics"],
    diskPaths: ["name", "pool", "disks"],
    __holdings: ["name", "pool", "disks", "nics"],
  },
  secretOutputs: ({ __minionKey }) => (__minionKey === undefined ? [] : ["__minionKey"]),

  inspect,
  validate: ({ session }, known, unknown, olds) => validate(session, known, unknown, olds),
  compare,
  review: ({ session }, change) => review(session, change),
  claims,
  losses: ({ outputs }) =>
    (outputs.__holdings?.disks ?? [])
      .filter(({ origin }) => origin === "made")
      .map(({ name, path }) => `the disk "${name}" (${path})`),

  find: ({ session }, search) => findMarked(session, search),
  lookup: async ({ session }, reference) => (await Vm.find(session, reference))?.uuid,
  read: ({ session }, existing) => read(session, existing),
  create,
  update,
  delete: ({ session }, { id, name, inputs, outputs }) =>
    removeVm(new Vm(session, id, name), outputs.__holdings, shutdownSeconds(inputs)),
};

export const provider = defineProvider(definition);
