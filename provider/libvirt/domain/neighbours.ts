/** The other VMs on the host: which of them carry our mark, and what they hold. */
import type { Marked, Search } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { NONCE_LABEL, OWNER_LABEL } from "../../lifecycle/marks";
import type { Path } from "../../lifecycle/paths";
import type { Host } from "../host";
import { type DomainRef, ignoring, isLibvirtError } from "../rpc";
import { shared } from "../sharing";
import { attachmentsOf } from "../storage";
import { listDomains, vmsMentioning } from "../vms";
import { parseXml } from "../xml";
import type { Job } from "./job";
import { calls, CONFIG } from "./procedures";
import type { Vm } from "./vm";
import { NAMESPACE } from "./xml/ledger";
import { allMacs } from "./xml/nics";

const CUSTOM_ELEMENT = 2;

interface Labels {
  nonce?: string;
  owner?: string;
}

async function readLabels(host: Host, domain: DomainRef): Promise<Labels | undefined> {
  try {
    const args = { domain, type: CUSTOM_ELEMENT, uri: NAMESPACE, flags: CONFIG };
    const { attributes } = parseXml((await host.call(calls.metadata, args)).xml);
    const { uuid, [NONCE_LABEL]: nonce, [OWNER_LABEL]: owner } = attributes;
    return uuid === domain.uuid ? { nonce, owner } : {};
  } catch (error) {
    return isLibvirtError(error, "noMetadata") ? {} : ignoring("noDomain", "operationInvalid")(error);
  }
}

/** A VM gets its labels from the call that makes it, so each is asked once in a run. */
const knownLabels = new Map<string, Labels>();

const listOwners = shared(async (host) => {
  const owned = (await listDomains(host)).map(async (domain) => {
    const key = `${host.uri} ${domain.uuid}`;
    const labels = knownLabels.get(key) ?? (await readLabels(host, domain));
    if (labels) knownLabels.set(key, labels);
    return { domain, owner: labels?.owner };
  });
  return Promise.all(owned);
});

/** What is remembered only picks whom to ask. The VM that a create made has its nonce for a UUID. */
export async function findMarked(host: Host, { mark }: Search): Promise<Marked[]> {
  const marked = (await listOwners(host))
    .filter(({ domain, owner }) => domain.uuid === mark.nonce || owner === mark.owner)
    .map(async ({ domain }) => {
      const { nonce, owner } = (await readLabels(host, domain)) ?? {};
      return nonce === mark.nonce || owner === mark.owner ? [{ id: domain.uuid, nonce }] : [];
    });
  return (await Promise.all(marked)).flat();
}

interface Want {
  /** A MAC or a volume's path. */
  wanted: string;
  field: Path;
}

function wantsOf({ inputs, sight, ledger, disks = [] }: Job): { macs: Want[]; volumes: Want[] } {
  const held = [...allMacs(sight.defined), ...ledger.disks.map(({ path }) => path)];
  const isNew = ({ wanted }: Want) => !held.includes(wanted);
  const macs = (inputs.nics ?? []).flatMap(({ mac }, index) =>
    mac ? [{ wanted: mac.toLowerCase(), field: ["nics", index, "mac"] }] : [],
  );
  const volumes = disks
    .filter(({ attachment: { origin, cdrom } }) => origin === "attached" && !cdrom)
    .map(({ disk, attachment }) => ({ wanted: attachment.path, field: ["disks", disk.index, "volume"] }));
  return { macs: macs.filter(isNew), volumes: volumes.filter(isNew) };
}

function taken({ wanted, field }: Want, { name }: DomainRef): InputError {
  return new InputError(
    field,
    `${wanted} is taken by the VM ${name}. Take it from that VM first. If that VM is the one being ` +
      "replaced, set the resource option deleteBeforeReplace: true.",
  );
}

async function refuseIfHeld({ host, uuid }: Vm, macs: Want[], volumes: Want[]): Promise<void> {
  const wantedOf = ({ wanted }: Want) => wanted;
  const [views, attachments] = await Promise.all([
    vmsMentioning(host, macs.map(wantedOf)),
    attachmentsOf(host, volumes.map(wantedOf)),
  ]);
  const holdings = [
    ...views.flatMap(({ ref, xml }) => allMacs(xml).map((mac) => ({ domain: ref, holds: mac }))),
    ...attachments.filter(({ exclusive }) => exclusive).map(({ domain, path }) => ({ domain, holds: path })),
  ];
  for (const want of [...macs, ...volumes]) {
    const holder = holdings.find(({ domain, holds }) => holds === want.wanted && domain.uuid !== uuid);
    if (holder) throw taken(want, holder.domain);
  }
}

/** What the VMs of this run are about to be defined with, which the host cannot tell yet. */
const promised = new Map<string, DomainRef>();

/** Two VMs with one MAC disturb each other, and two that write to one volume destroy it. */
export async function unlessShared(job: Job, define: () => Promise<void>): Promise<void> {
  const { vm } = job;
  const { macs, volumes } = wantsOf(job);
  const wants = [...macs, ...volumes];
  const keyOf = ({ wanted }: Want) => JSON.stringify([vm.host.location.key, wanted]);
  for (const want of wants) {
    const rival = promised.get(keyOf(want));
    if (rival && rival.uuid !== vm.uuid) throw taken(want, rival);
  }
  for (const want of wants) promised.set(keyOf(want), vm.ref);
  try {
    await refuseIfHeld(vm, macs, volumes);
    await define();
  } finally {
    for (const want of wants) promised.delete(keyOf(want));
  }
}
