/** Bad input that the schema cannot see: fields that contradict each other, and what the host lacks. */
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../../lifecycle/errors";
import type { Operation } from "../../lifecycle/operation";
import { suggestName } from "../../lifecycle/problems";
import { hasDrive, checkSeed, requireSeedTools, seedMethod } from "../../seed";
import type { Host } from "../host";
import { attachmentsOf, checkPool, isHostImage } from "../storage";
import { findAll } from "../xml";
import { cloneFor, type NamedDisk, namedDisks } from "./disk-list";
import { findAttachment, glimpseImage } from "./disk-plan";
import { calls } from "./procedures";
import { DEFAULT_POOL, type Input, type Inputs } from "./schema";
import { checkFit, emptySize, noDiskToSeed } from "./volumes";
import { cpusIn } from "./xml/cpuset";
import { choosePlatform, familyOf, type Platform } from "./xml/platform";

type Unknown = ReadonlySet<Input>;

function inspectDisk(disk: NamedDisk, earlier: NamedDisk[]): void {
  const { index, volume, image } = disk;
  const refuse = (key: string, problem: string) => new InputError(["disks", index, key], problem);
  const twin = earlier.find(({ name }) => name === disk.name);
  if (twin)
    throw refuse("name", `is the same as that of disks[${twin.index}]. Give each disk a name of its own.`);
  const extra = (["image", "checksum", "sizeGiB", "clone"] as const).find((key) => disk[key] !== undefined);
  if (volume !== undefined && extra)
    throw refuse(extra, "cannot be set with volume, which is attached as it is. Leave one out.");
  if (disk.checksum !== undefined && (image === undefined || isHostImage(image))) {
    throw refuse("checksum", "only applies to an image from a URL or a local file. Leave it out.");
  }
  if (disk.clone === "overlay" && disk.format === "raw") {
    throw refuse("clone", 'cannot be "overlay" for a raw disk. Use "full", or format: "qcow2".');
  }
}

function inspectNics({ nics = [] }: Inputs): void {
  for (const [index, { network, bridge, mac }] of nics.entries()) {
    if ((network === undefined) === (bridge === undefined)) {
      throw new InputError(["nics", index], "needs either a network or a bridge, and not both.");
    }
    const first = nics.findIndex((other) => other.mac?.toLowerCase() === mac?.toLowerCase());
    if (mac !== undefined && first < index) {
      throw new InputError(
        ["nics", index, "mac"],
        `is the same as that of nics[${first}]. Give each card its own.`,
      );
    }
  }
}

function inspectMachine({ vcpus, maxVcpus, firmware, loader = {}, rng }: Inputs): void {
  if (vcpus !== undefined && maxVcpus !== undefined && maxVcpus < vcpus) {
    throw new InputError("maxVcpus", "is less than vcpus. Raise it, or leave it out.");
  }
  const stray = (["type", "readonly"] as const).find((key) => loader[key] !== undefined);
  if (stray && loader.path === undefined)
    throw new InputError(["loader", stray], "needs loader.path. Set that too.");
  const isEfi =
    loader.path === undefined ? loader.secure || loader.nvramTemplate !== undefined : loader.type !== "rom";
  if (firmware === "bios" ? isEfi : firmware === "efi" && loader.type === "rom") {
    throw new InputError(
      "firmware",
      `contradicts loader, which is ${isEfi ? "EFI" : "a BIOS"}. Leave one out.`,
    );
  }
  if (typeof rng === "object" && rng.model === "builtin" && rng.backend !== undefined) {
    throw new InputError("rng.backend", 'is not read with model: "builtin". Leave one out.');
  }
}

export function inspect(operation: Operation, known: Inputs, unknown: Unknown): void {
  inspectMachine(known);
  inspectNics(known);
  const disks = namedDisks(known);
  for (const disk of disks) inspectDisk(disk, disks.slice(0, disk.index));
  checkSeed(operation, known, unknown);
}

export function warnOfEmulation(operation: Operation, inputs: Inputs, { type, arch }: Platform): void {
  if (inputs.type !== undefined || type === "kvm") return;
  operation.warn(
    `The host offers no KVM for ${arch}, so the VM is emulated, which is slow. Set type: "qemu" if that is meant.`,
  );
}

async function validateNetworks(host: Host, { nics = [] }: Inputs): Promise<void> {
  if (nics.every(({ network }) => network === undefined)) return;
  const names = (await host.call(calls.listNetworks, { wanted: 1, flags: 0 })).networks.map(
    ({ name }) => name,
  );
  for (const [index, { network }] of nics.entries()) {
    if (network === undefined || names.includes(network)) continue;
    const fix =
      names.length > 0
        ? suggestName(network, names.sort())
        : "Make one with LibvirtNetwork, or use a bridge.";
    throw new InputError(
      ["nics", index, "network"],
      `${host.location.label} has no network "${network}". ${fix}`,
    );
  }
}

/** Returns whether it is a disk that qemu-nbd could seed. */
async function validateDisk(host: Host, disk: NamedDisk, poolIsKnown: boolean): Promise<boolean> {
  const hasPool = poolIsKnown || disk.poolField.length > 1;
  if (disk.volume !== undefined) {
    if (hasPool || disk.volume.includes("/")) await findAttachment(host, disk);
    return false;
  }
  if (hasPool) await checkPool(host, disk.pool, disk.poolField);
  if (disk.image === undefined) {
    emptySize(disk);
    return false;
  }
  const image = await glimpseImage(host, disk);
  checkFit(disk, image);
  const isBacking = "volume" in image && cloneFor(disk) === "overlay";
  const attachments = await attachmentsOf(host, isBacking ? [image.volume.path] : []);
  const writer = attachments.find(({ exclusive }) => exclusive)?.domain;
  if (writer) {
    throw new InputError(
      ["disks", disk.index, "image"],
      `is a disk of the VM ${writer.name}, whose writes would corrupt an overlay on it. Set clone: "full".`,
    );
  }
  return image.format !== "iso";
}

function validateCpuset({ capabilities }: Host, { cpuset = "" }: Inputs): void {
  const present = findAll(capabilities, "host/topology/cells/cell/cpus/cpu").map(({ attributes }) =>
    Number(attributes.id),
  );
  const missing = cpusIn(cpuset).find((cpu) => !present.includes(cpu));
  if (missing === undefined || present.length === 0) return;
  throw new InputError(
    "cpuset",
    `the host has no CPU ${missing}. Its CPUs go up to ${Math.max(...present)}.`,
  );
}

function validatePlatform(host: Host, known: Inputs, unknown: Unknown, isNew: boolean): void {
  if (unknown.has("arch")) return;
  const platform = choosePlatform(host.capabilities, known);
  if (isNew && !unknown.has("type")) warnOfEmulation(host.operation, known, platform);
  const ide = known.disks?.findIndex(({ bus }) => bus === "ide") ?? -1;
  if (ide >= 0 && familyOf(platform.machine) !== "pc") {
    throw new InputError(
      ["disks", ide, "bus"],
      `the machine "${platform.machine}" has no IDE. Use another bus, or machine: "pc".`,
    );
  }
  if (known.loader?.secure && known.machine !== undefined && familyOf(known.machine) === "pc") {
    throw new InputError("loader.secure", 'needs machine: "q35". Set that, or leave machine out.');
  }
}

/** An image is looked at only for a disk that is new: the URL of an old one may have gone. */
export async function validate(host: Host, known: Inputs, unknown: Unknown, olds?: Inputs): Promise<void> {
  const isChanged = (...inputs: Input[]) =>
    !olds || inputs.some((input) => !isDeepStrictEqual(olds[input], known[input]));
  if (isChanged("arch", "type", "machine", "loader", "disks")) validatePlatform(host, known, unknown, !olds);
  if (isChanged("cpuset")) validateCpuset(host, known);
  if (isChanged("nics")) await validateNetworks(host, known);

  const before = namedDisks(olds ?? {});
  const isOld = (disk: NamedDisk) =>
    before.some(({ name, volume }) => name === disk.name && volume === disk.volume);
  const disks = namedDisks(known);
  const seedable = await Promise.all(
    disks.filter((disk) => !isOld(disk)).map((disk) => validateDisk(host, disk, !unknown.has("pool"))),
  );
  const needsPool = hasDrive(known) && !unknown.has("seed") && !unknown.has("pool");
  if (needsPool && isChanged("pool")) await checkPool(host, known.pool ?? DEFAULT_POOL, "pool");
  if (olds) return;

  requireSeedTools(known);
  if (seedMethod(known) === "qemu-nbd" && !unknown.has("disks") && !seedable.includes(true))
    throw noDiskToSeed();
  const mayHaveNic =
    known.nics?.length || unknown.has("nics") || known.extraXml !== undefined || unknown.has("extraXml");
  if ((known.waitFor ?? "running") !== "running" && !mayHaveNic) {
    throw new InputError(
      "waitFor",
      'waits for an address, and the VM has no NIC. Add one, as in nics: [{ network: "default" }].',
    );
  }
}
