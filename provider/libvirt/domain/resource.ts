/** `LibvirtDomain`. See docs/libvirt-domain.md. */
import { isDeepStrictEqual } from "node:util";
import { urlCredentials } from "../../images";
import type { CreateContext, Definition } from "../../lifecycle/definition";
import { TakenError } from "../../lifecycle/errors";
import { defineProvider } from "../../lifecycle/provider";
import { type Host, hostConnector, hostFields } from "../host";
import { LibvirtError } from "../rpc";
import { waitUntilReachable } from "./addresses";
import { Application } from "./apply";
import { compare } from "./compare";
import { namedDisks } from "./diskList";
import { ALL_INPUTS, type Job, planJob, shutdownSeconds } from "./job";
import { findMarked } from "./neighbours";
import { macsOf, type Memory, memoryOf, type Outputs, outputsOf } from "./outputs";
import { presentAddresses, read } from "./read";
import { discardIfBare, removeVm } from "./remove";
import { review } from "./review";
import { DEFAULTS, type Inputs, schema } from "./schema";
import { inspect, validate, warnOfEmulation } from "./validate";
import { Vm } from "./vm";
import { cpusIn } from "./xml/cpuset";
import { piecesOf, unheldPieces } from "./xml/extra";
import { writeLedger } from "./xml/ledger";
import { bareDomain, choosePlatform } from "./xml/platform";

/** The create's nonce is the VM's UUID, so defining it twice makes one VM. */
async function defineBare(
  { session: host, mark, name }: CreateContext<Host, Outputs>,
  inputs: Inputs,
): Promise<string> {
  const platform = choosePlatform(host.capabilities, inputs);
  warnOfEmulation(host.operation, inputs, platform);
  const domain = bareDomain(name, mark.nonce, platform);
  writeLedger(domain, { ...mark, building: true, revision: 0, disks: [], macs: [], scrap: [] });
  await new Vm(host, mark.nonce).define(domain).catch(async (error: unknown) => {
    const holder = error instanceof LibvirtError ? await Vm.find(host, name) : undefined;
    throw holder && holder.uuid !== mark.nonce ? new TakenError(`The name "${name}"`, holder.uuid) : error;
  });
  return mark.nonce;
}

/** Records the VM as it now is, and then waits for what `waitFor` asks. */
async function finish(
  job: Job,
  done: Application,
  before: Partial<Outputs>,
  record: (outputs: Partial<Outputs>) => void,
) {
  const { vm, inputs, seed } = job;
  const { ledger } = done;
  const sight = await vm.look();
  const tookExtraXml = job.request.changed.has("extraXml");
  const memory: Memory = {
    __minionKey: seed ? done.minionKey?.privateKey : before.__minionKey,
    __respelled:
      inputs.extraXml && tookExtraXml ? unheldPieces(sight.defined, inputs.extraXml) : before.__respelled,
  };
  const outputs = (addresses: string[]) => ({
    ...outputsOf(vm.uuid, sight, ledger, inputs, addresses),
    ...memory,
  });
  record(outputs(sight.live ? (before.addresses ?? []) : []));
  const { waitFor = "running" } = inputs;
  if (waitFor !== "running" && sight.live)
    return outputs(await waitUntilReachable(vm, macsOf(sight, ledger), waitFor));
  return outputs(job.ledger.building ? [] : await presentAddresses(vm, sight, ledger, before));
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
  autoName: (logicalName, suffix) => `${logicalName.replaceAll(/[/\p{Cc}]/gu, "-").slice(0, 48)}-${suffix}`,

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
  claims: (inputs, { macs = [], __holdings }) => [
    ...(inputs.name === undefined ? [] : [`name ${inputs.name}`]),
    ...new Set(
      [...macs, ...(inputs.nics ?? []).flatMap(({ mac }) => mac?.toLowerCase() ?? [])].map(
        (mac) => `MAC ${mac}`,
      ),
    ),
    ...namedDisks(inputs).flatMap(({ volume }) => (volume === undefined ? [] : [`volume ${volume}`])),
    ...(__holdings?.disks ?? [])
      .filter(({ origin }) => origin !== "made")
      .map(({ path }) => `volume ${path}`),
  ],
  losses: ({ outputs }) =>
    (outputs.__holdings?.disks ?? [])
      .filter(({ origin }) => origin === "made")
      .map(({ name, path }) => `the disk "${name}" (${path})`),

  find: ({ session }, search) => findMarked(session, search),
  lookup: async ({ session }, reference) => (await Vm.find(session, reference))?.uuid,
  read: ({ session }, existing) => read(session, existing),

  async create(context, inputs) {
    const { name } = context;
    const vm = new Vm(context.session, await context.once(() => defineBare(context, inputs)), name);
    const existing = { id: vm.uuid, name, inputs, outputs: {}, imported: false };
    // A VM that never got its disks is of no use to anyone, so a failure up to there leaves nothing.
    const discard = async (error: unknown): Promise<never> => {
      await discardIfBare(vm.forCleanup()).catch(() => undefined);
      throw error;
    };
    const job = await planJob(vm, { existing, inputs, changed: ALL_INPUTS }).catch(discard);
    const application = new Application(job);
    const request = await application.define({}).catch(discard);
    context.record({ __minionKey: application.minionKey?.privateKey });
    await application.follow(request);
    return finish(job, application, {}, (outputs) => context.record(outputs));
  },

  async update(context, order) {
    const { id, name, outputs } = order.existing;
    const job = await planJob(new Vm(context.session, id, name), order);
    const application = new Application(job);
    await application
      .define(memoryOf(outputs))
      .then((request) => application.follow(request))
      .catch((error: unknown) => application.rollBack(error));
    if (job.seed && !job.ledger.building) context.record({ __seedAhead: true });
    return finish(job, application, outputs, (more) => context.record(more));
  },

  delete: ({ session }, { id, name, inputs, outputs }) =>
    removeVm(new Vm(session, id, name), outputs.__holdings, shutdownSeconds(inputs)),
};

export const provider = defineProvider(definition);
