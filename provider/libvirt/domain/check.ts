/** Bad input that the schema cannot see: fields that contradict each other, and what the host lacks. */
import { isDeepStrictEqual } from "node:util";
import type { Check, Context, KnownInputs } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Operation } from "../../lifecycle/operation";
import { suggestName } from "../../lifecycle/problems";
import { hasDrive, checkSeed, requireSeedTools, seedMethod } from "../../seed";
import type { Host } from "../host";
import { findAll } from "../xml";
import { calls } from "./api";
import { checkDevices, checkDevicesWithHost } from "./check-devices";
import { checkDisks, checkNewDisks } from "./disks/check";
import { noDiskToSeed } from "./disks/volumes";
import type { InputName, Inputs } from "./fields";
import { warnOfStoppedNetworks } from "./prerequisites";
import { checkWait } from "./ready/check";
import { checkRestore } from "./restore";
import { checkSeedPool } from "./seed";
import { cpusIn } from "./xml/cpu";
import { choosePlatform, familyOf, type Platform } from "./xml/platform";

function checkHardware({ vcpus, maxVcpus, firmware, loader = {}, rng }: Inputs): void {
  if (vcpus !== undefined && maxVcpus !== undefined && maxVcpus < vcpus) {
    throw new InputError("maxVcpus", "is less than vcpus. Raise it, or leave it out.");
  }
  const needsPath = (["type", "readonly"] as const).find((key) => loader[key] !== undefined);
  if (needsPath && loader.path === undefined)
    throw new InputError(["loader", needsPath], "needs loader.path. Set that too.");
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

function checkInputs(operation: Operation, given: KnownInputs<Inputs>): void {
  const { known, unknown } = given;
  checkHardware(known);
  checkDevices(given);
  checkDisks(known);
  checkSeed(operation, known, unknown);
  checkWait(known);
  checkRestore(given);
}

export function warnOfEmulation(operation: Operation, inputs: Inputs, { type, arch }: Platform): void {
  if (inputs.type !== undefined || type === "kvm") return;
  operation.warn(
    `The host offers no KVM for ${arch}, so the VM is emulated, which is slow. Set type: "qemu" if that is meant.`,
  );
}

async function checkNetworks(host: Host, { nics = [] }: Inputs): Promise<void> {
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

function checkCpuset({ capabilities }: Host, { cpuset = "" }: Inputs): void {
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

function checkPlatform(host: Host, { known, unknown, olds }: KnownInputs<Inputs>): void {
  if (unknown.has("arch")) return;
  const platform = choosePlatform(host.capabilities, known);
  if (!olds && !unknown.has("type")) warnOfEmulation(host.operation, known, platform);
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

export async function checkWithHost(
  { session: host }: Context<Host>,
  given: KnownInputs<Inputs>,
): Promise<void> {
  const { known, unknown, olds } = given;
  const isChanged = (...inputs: InputName[]) =>
    !olds || inputs.some((input) => !isDeepStrictEqual(olds[input], known[input]));
  if (isChanged("arch", "type", "machine", "loader", "disks")) checkPlatform(host, given);
  if (isChanged("cpuset")) checkCpuset(host, known);
  if (isChanged("nics")) await checkNetworks(host, known);
  await checkDevicesWithHost(host, given);
  const canSeedOffline = await checkNewDisks(host, known, !unknown.has("pool"), olds);
  const needsPool = hasDrive(known) && !unknown.has("seed") && !unknown.has("pool");
  if (needsPool && isChanged("pool")) await checkSeedPool(host, known);
  if (olds) return;

  if (known.running !== false)
    await warnOfStoppedNetworks(
      host,
      known.nics?.map(({ network }) => network),
    );
  requireSeedTools(known);
  if (seedMethod(known) === "qemu-nbd" && !unknown.has("disks") && !canSeedOffline) throw noDiskToSeed();
  const mayHaveNic =
    known.nics?.length || unknown.has("nics") || known.extraXml !== undefined || unknown.has("extraXml");
  if ((known.waitFor === "address" || known.waitFor === "ssh") && !mayHaveNic) {
    throw new InputError(
      "waitFor",
      'waits for an address, and the VM has no NIC. Add one, as in nics: [{ network: "default" }].',
    );
  }
}

export const check: Check<Inputs, Host> = { inputs: checkInputs, withService: checkWithHost };
