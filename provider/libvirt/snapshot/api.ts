/** The snapshot calls of libvirt's `remote_protocol.x`. A VM's restore uses them too. */
import { NONCE_LABEL, OWNER_LABEL, type Mark, markTags } from "../../lifecycle/marks";
import { done, pending, waitFor } from "../../lifecycle/wait";
import { calls as domainCalls, type Vm } from "../domain/api";
import type { Host } from "../host";
import { action, domainRef, ignoring, procedures, repeatable, xdr } from "../rpc";
import { element, find, findAll, parseXml, renderXml, textAt, type XmlElement } from "../xml";

const { int, string, struct, uhyper, uint } = xdr;

const [domain, flags] = [domainRef, uint];
const snapshot = struct({ name: string, domain });

const calls = procedures("snapshot", {
  libvirtVersion: repeatable(157, {}, { version: uhyper }),
  job: repeatable(163, { domain }, { type: int }),
  removeManagedSave: action(184, { domain, flags }),
  create: action(185, { domain, xml: string, flags }),
  redefine: repeatable(185, { domain, xml: string, flags }),
  xml: repeatable(186, { snapshot, flags }, { xml: string }),
  revert: action(192, { snapshot, flags }),
  delete: repeatable(193, { snapshot, flags }),
});

const SECURE = 1;
const REVERT_RUNNING = 1;
const REDEFINE = 1;
const METADATA_ONLY = 2;
const NO_JOB = 0;

export interface Snapshot {
  name: string;
  /** The VM's state when it was taken. */
  state: string;
  /** In seconds since 1970. */
  creationTime: number;
  mark: Partial<Mark>;
  hasMemory: boolean;
  /** It put new files on top of the disks, where ours are kept inside them. */
  isExternal: boolean;
  /** What the VM ran with, or its definition if it was off. */
  domain?: XmlElement;
}

/** A snapshot has no metadata, so its description carries the mark. */
function markIn(description = ""): Partial<Mark> {
  const valueOf = (label: string) => new RegExp(`\\b${label}=(\\S+)`).exec(description)?.[1];
  return { nonce: valueOf(NONCE_LABEL), owner: valueOf(OWNER_LABEL) };
}

const refOf = (vm: Vm, name: string) => ({ name, domain: vm.ref });

/** Nothing if the snapshot or its VM has gone. */
export async function findSnapshot(vm: Vm, name: string): Promise<Snapshot | undefined> {
  const reply = await vm.host
    .call(calls.xml, { snapshot: refOf(vm, name), flags: SECURE })
    .catch(ignoring("noDomain", "noSnapshot"));
  if (!reply) return undefined;
  const xml = parseXml(reply.xml);
  const modes = (path: string) => findAll(xml, path).map(({ attributes }) => attributes.snapshot);
  return {
    name,
    state: textAt(xml, "state") ?? "",
    creationTime: Number(textAt(xml, "creationTime")),
    mark: markIn(textAt(xml, "description")),
    hasMemory: modes("memory").some((mode) => mode !== "no"),
    isExternal: [...modes("memory"), ...modes("disks/disk")].includes("external"),
    domain: find(xml, "domain"),
  };
}

export async function snapshotsOf(vm: Vm): Promise<Snapshot[]> {
  const names = (await vm.snapshotNames().catch(ignoring("noDomain"))) ?? [];
  const snapshots = await Promise.all(names.map((name) => findSnapshot(vm, name)));
  return snapshots.filter((one) => one !== undefined);
}

/** libvirt lists a snapshot from the moment that it is begun, and goes on with it if the caller has gone. */
export async function waitUntilIdle(vm: Vm): Promise<void> {
  await waitFor(
    () => vm.call(calls.job, {}).catch(ignoring("operationInvalid", "noDomain")),
    (job) => (!job || job.type === NO_JOB ? done() : pending("waiting for libvirt's job on the VM to end")),
    vm.operation,
  );
}

export async function takeSnapshot(vm: Vm, name: string, mark: Mark): Promise<void> {
  const description = element("description", {}, Object.values(markTags(mark)).join(" "));
  const xml = renderXml(element("domainsnapshot", {}, element("name", {}, name), description));
  await vm.call(calls.create, { xml, flags: 0 });
}

/** A managed save would bring back memory that no longer fits the disks. */
export async function revertTo(vm: Vm, { name, hasMemory }: Snapshot): Promise<void> {
  const { saved } = await vm.call(domainCalls.hasManagedSave, { flags: 0 });
  if (saved) await vm.call(calls.removeManagedSave, { flags: 0 });
  await vm.host.call(calls.revert, { snapshot: refOf(vm, name), flags: hasMemory ? REVERT_RUNNING : 0 });
}

/** Has libvirt list a snapshot with this definition, and touches no disk. */
export async function writeRecord(vm: Vm, name: string, definition: XmlElement): Promise<void> {
  const record = element(
    "domainsnapshot",
    {},
    element("name", {}, name),
    element("state", {}, "shutoff"),
    element("creationTime", {}, Math.floor(Date.now() / 1000)),
    definition,
  );
  await vm.call(calls.redefine, { xml: renderXml(record), flags: REDEFINE });
}

export async function removeSnapshot(vm: Vm, name: string, flags = 0): Promise<void> {
  await vm.host
    .call(calls.delete, { snapshot: refOf(vm, name), flags })
    .catch(ignoring("noDomain", "noSnapshot"));
}

/** Leaves what the disks hold of the snapshot. */
export const removeRecord = (vm: Vm, name: string): Promise<void> => removeSnapshot(vm, name, METADATA_ONLY);

/** 9.3.0 is 9003000. */
export async function libvirtVersion(host: Host): Promise<number> {
  return (await host.call(calls.libvirtVersion, {})).version;
}
