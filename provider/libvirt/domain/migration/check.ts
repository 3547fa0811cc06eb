/** What would make a move fail, as far as the hosts can tell beforehand. */
import { formatBytes } from "../../../images/size";
import type { End } from "../../../lifecycle/definition";
import { InputError } from "../../../lifecycle/errors";
import type { Host } from "../../host";
import { ignoring, isLibvirtError, LibvirtError } from "../../rpc";
import { checkPool, listVolumes, type Pool } from "../../storage";
import { vmsMentioning } from "../../vms";
import { attributeAt, find, findAll, renderXml, textAt, type XmlElement } from "../../xml";
import { calls, Vm } from "../api";
import { type ExistingVm, type Inputs, STORED } from "../fields";
import { metadataOf } from "../metadata";
import { allMacs } from "../nics";
import type { FoundVm } from "../plan";
import { warnOfPrerequisites } from "../prerequisites";
import { cpusIn } from "../xml/cpu";
import { choosePlatform, platformOf } from "../xml/platform";
import { hostCalls } from "./api";
import { sha256InName } from "./copy";
import { firmwareStateOf } from "./firmware-state";
import { readRecord } from "./record";
import { cannotMove, type MovingVolume, planVolumes, sharedVolume } from "./volumes";

const FAIL_IF_INCOMPATIBLE = 1;
const ALL_CELLS = -1;

export async function findVm(host: Host, { id, name, outputs, imported }: ExistingVm): Promise<FoundVm> {
  const info = await new Vm(host, id, name).info().catch(ignoring("noDomain"));
  if (!info) {
    throw new Error(
      "The VM is on neither host. Run `pulumi refresh`, and the next `pulumi up` makes a new one.",
    );
  }
  const metadata = metadataOf(info.defined, outputs[STORED.managed], imported);
  return { vm: new Vm(host, id, info.name), info, metadata };
}

/** What ties the VM to the host that it is on. */
async function checkSource({ vm, info }: FoundVm): Promise<void> {
  const [snapshots, { checkpoints = [] } = {}, { saved }] = await Promise.all([
    vm.snapshotNames(),
    vm.call(hostCalls.checkpoints, { wanted: 1, flags: 0 }).catch(ignoring("noSupport")),
    vm.call(calls.hasManagedSave, { flags: 0 }),
  ]);
  const lost = (kind: string, names: string[]) =>
    cannotMove(`it has ${kind}, which libvirt cannot take along: ${names.join(", ")}. Delete them first.`);
  if (snapshots.length > 0) throw lost("snapshots", snapshots);
  if (checkpoints.length > 0)
    throw lost(
      "checkpoints",
      checkpoints.map(({ name }) => name),
    );
  if (saved)
    throw cannotMove("its memory is saved on its host. Start it first, or run `virsh managedsave-remove`.");

  const devices = (path: string) =>
    [info.defined, info.live].flatMap((domain) => findAll(domain, `devices/${path}`));
  const passedThrough = [...devices("interface"), ...devices("tpm/backend")].filter(({ attributes }) =>
    ["hostdev", "passthrough"].includes(attributes.type ?? ""),
  );
  if (devices("hostdev").length + passedThrough.length > 0)
    throw cannotMove(
      "it has devices of its host. Take them out first, and give it the new host's afterwards.",
    );
  if (findAll(info.live, "devices/filesystem").length > 0)
    throw cannotMove("it has a shared folder open. Stop it first, or take the folder out.");
  if (devices("filesystem").length > 0)
    vm.operation.warn("The VM's shared folders are not copied to its new host.");
  const { nvram, tpm } = firmwareStateOf(info);
  if ((nvram ?? tpm) && vm.host.location.key.session !== undefined)
    throw cannotMove(
      "its NVRAM or TPM state is in the home folder of a session, which cannot be found from here.",
    );
}

/** `host-passthrough` hands the guest all that its host has, so the hosts themselves are compared. */
export async function checkCpu(source: Host, target: Host, live: XmlElement): Promise<void> {
  const { type, arch, machine } = platformOf(live);
  const mode = attributeAt(live, "cpu", "mode") ?? "custom";
  const isHosts = type === "kvm" && mode !== "custom";
  const cpu = isHosts ? find(source.capabilities, "host/cpu") : find(live, "cpu");
  if (!cpu || !find(cpu, "model")) return;
  const args = { xml: renderXml(cpu), flags: FAIL_IF_INCOMPATIBLE };
  try {
    if (isHosts) await target.call(hostCalls.compareCpu, args);
    else await target.call(hostCalls.compareGuestCpu, { ...args, emulator: undefined, arch, machine, type });
  } catch (error) {
    // libvirt cannot compare every kind of CPU. QEMU then has the last word.
    if (!(error instanceof LibvirtError)) throw error;
    if (!isLibvirtError(error, "cpuIncompatible")) return;
    throw cannotMove(
      `the CPU of ${target.location.label} lacks what its running guest uses (${error.reason}). Stop the VM first, ` +
        'or give it cpuMode: "custom" and a model that both hosts have.',
    );
  }
}

function checkPlatform(target: Host, domain: XmlElement): void {
  const { label } = target.location;
  try {
    choosePlatform(target.capabilities, platformOf(domain) as Inputs);
  } catch (error) {
    throw error instanceof InputError ? cannotMove(`${label} cannot run it. ${error.message}`) : error;
  }
  const present = findAll(target.capabilities, "host/topology/cells/cell/cpus/cpu").map(
    ({ attributes }) => attributes.id,
  );
  const missing = cpusIn(attributeAt(domain, "vcpu", "cpuset")).find((cpu) => !present.includes(String(cpu)));
  if (missing !== undefined && present.length > 0)
    throw cannotMove(`its cpuset has the CPU ${missing}, which ${label} lacks. Change cpuset first.`);
}

async function checkNics({ vm }: FoundVm, target: Host, domain: XmlElement): Promise<void> {
  const { label } = target.location;
  for (const { attributes } of findAll(domain, "devices/interface/source")) {
    const { network, bridge, dev: device = bridge } = attributes;
    if (network !== undefined) {
      const { networks } = await target.call(calls.listNetworks, { wanted: 1, flags: 0 });
      if (networks.some(({ name }) => name === network)) continue;
      throw cannotMove(`${label} has no network "${network}". Make it there first.`);
    }
    if (device === undefined) continue;
    await target.call(hostCalls.lookupInterface, { name: device }).catch((error: unknown) => {
      if (!(error instanceof LibvirtError)) throw error;
      // libvirt does not list every kind of interface.
      if (isLibvirtError(error, "noInterface"))
        vm.operation.warn(`${label} lists no interface "${device}". Without it the VM cannot run there.`);
    });
  }
  const macs = allMacs(domain);
  for (const { ref, xml } of await vmsMentioning(target, macs)) {
    const mac = allMacs(xml).find((one) => macs.includes(one));
    if (mac && ref.uuid !== vm.uuid) throw cannotMove(`the VM ${ref.name} on ${label} has its MAC ${mac}.`);
  }
}

async function checkMemory(target: Host, live: XmlElement): Promise<void> {
  const { kib } = await target.call(hostCalls.memory, { wanted: 4, cell: ALL_CELLS, flags: 0 });
  const bytesOf = (...names: string[]) =>
    kib.reduce((sum, { name, value }) => sum + (names.includes(name) ? value * 1024 : 0), 0);
  const [needed, total, free] = [
    Number(textAt(live, "currentMemory")) * 1024,
    bytesOf("total"),
    bytesOf("free", "buffers", "cached"),
  ];
  const has = `it has ${formatBytes(needed)} of memory, and ${target.location.label} has`;
  if (needed > total) throw cannotMove(`${has} ${formatBytes(total)} in all. Choose a larger host.`);
  if (needed > free) target.operation.warn(`The VM may not fit: ${has} ${formatBytes(free)} free.`);
}

export async function checkVm(found: FoundVm, target: Host): Promise<void> {
  const { vm, info } = found;
  await checkSource(found);
  const namesake = await Vm.find(target, info.name);
  if (namesake && namesake.uuid !== vm.uuid)
    throw cannotMove(
      `${target.location.label} has another VM named "${info.name}". Rename one of them first.`,
    );
  for (const domain of info.live ? [info.defined, info.live] : [info.defined]) {
    checkPlatform(target, domain);
    await checkNics(found, target, domain);
  }
  if (info.live) await Promise.all([checkCpu(vm.host, target, info.live), checkMemory(target, info.live)]);
}

/** The bytes that these volumes take in the pool, with the images beneath them that it lacks. */
async function bytesToCopy(target: Host, pool: Pool | undefined, copies: MovingVolume[]): Promise<number> {
  const present = pool ? (await listVolumes(target, pool)).map(({ name }) => name) : [];
  const images = copies
    .flatMap(({ backing }) => backing?.volume ?? [])
    .filter((image) => !(sha256InName(image) && present.includes(image.name)));
  const all = new Map(
    [...copies.map(({ volume }) => volume), ...images].map((volume) => [volume.path, volume]),
  );
  return [...all.values()].reduce((sum, { allocatedBytes }) => sum + allocatedBytes, 0);
}

/** Returns the bytes to copy. */
export async function checkRoom(target: Host, copies: MovingVolume[]): Promise<number> {
  let total = 0;
  for (const [name, pool] of new Map(copies.map(({ pools }) => [pools.target?.name, pools.target]))) {
    const bytes = await bytesToCopy(
      target,
      pool,
      copies.filter(({ pools }) => pools.target?.name === name),
    );
    const { free = Infinity } = pool ? await target.call(hostCalls.poolInfo, { pool: pool.ref }) : {};
    total += bytes;
    if (bytes <= free) continue;
    throw cannotMove(
      `its volumes take ${formatBytes(bytes)}, and the pool "${name}" on ${target.location.label} has ` +
        `${formatBytes(free)} free. Make room there, or set another pool.`,
    );
  }
  return total;
}

/** Only writing proves that storage is shared, so a preview takes a volume of the same name for the same volume. */
export async function checkMove(
  hosts: Record<End, Host>,
  existing: ExistingVm,
  inputs: Inputs,
): Promise<void> {
  const { source, target } = hosts;
  const found = await findVm(source, existing);
  await checkVm(found, target);
  if (found.info.live) await warnOfPrerequisites(target, found.info.live);
  const leftover = readRecord(await new Vm(target, existing.id).defined().catch(ignoring("noDomain")));
  const volumes = await planVolumes(found, target, inputs, checkPool);
  for (const moving of volumes) {
    if (leftover?.volumes.some(({ path }) => path === moving.namesake?.path)) moving.namesake = undefined;
  }
  const copies = volumes.filter((moving) => {
    const { namesake, volume, mustBeThere, readOnly } = moving;
    const isForeign = !mustBeThere && !volume.name.includes(existing.id) && namesake?.path !== volume.path;
    return !sharedVolume(hosts, moving, namesake !== undefined && !(mustBeThere && readOnly) && !isForeign);
  });
  const bytes = await checkRoom(target, copies);
  const names = (some: MovingVolume[]) => some.map(({ volume }) => volume.name).join(", ");
  const staying = volumes.filter((moving) => !copies.includes(moving));
  const sentences = [
    `The VM will be moved to ${target.location.label} ${found.info.live ? "while it runs" : "while it is off"}.`,
    copies.length > 0 &&
      `Unless the hosts share them, ${formatBytes(bytes)} will be copied for ${names(copies)}.`,
    staying.length > 0 &&
      `That host sees ${names(staying)} already, which will stay in place if it proves to be the same storage.`,
  ];
  target.operation.warn(sentences.filter(Boolean).join(" "));
}
