/** Devices that contradict each other, and those that the host cannot provide. */
import { isDeepStrictEqual } from "node:util";
import type { KnownInputs } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import { suggestName } from "../../lifecycle/problems";
import { checkStaticAddresses } from "../../seed/static-addresses";
import type { Host } from "../host";
import { descendants, element, type XmlElement } from "../xml";
import type { InputName, Inputs, Nic } from "./fields";
import * as features from "./host-features";
import { parseExtraXml } from "./xml/extra-input";
import { type HostDevice, hostDeviceXml, isHostDevice } from "./xml/host-devices";
import { numaMiB, numaShortfall } from "./xml/memory";
import { choosePlatform } from "./xml/platform";
import { hasTag } from "./xml/shared-folders";
import { tpmDefaults } from "./xml/tpm";

function checkNics(nics: Nic[]): void {
  for (const [index, { network, bridge, direct, mac, virtualport }] of nics.entries()) {
    if ([network, bridge, direct].filter(Boolean).length !== 1) {
      throw new InputError(
        ["nics", index],
        "needs either a network or a bridge or direct, and only one of them.",
      );
    }
    if (direct && virtualport) {
      throw new InputError(["nics", index, "virtualport"], "is for a bridge or a network. Leave it out.");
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

export function checkDevices({ known, unknown }: KnownInputs<Inputs>): void {
  const { nics = [], hostDevices = [], sharedFolders = [], tpm, bootOrder } = known;
  checkNics(nics);
  checkStaticAddresses(nics, unknown.has("seed") || unknown.has("cloudInit") ? undefined : known);

  const extras = parseExtraXml(known.extraXml).map(({ xml }) => xml);
  function refuseIfInExtraXml(path: Path | string, isIt: (xml: XmlElement) => boolean): void {
    if (extras.some(isIt)) throw new InputError(path, "is in extraXml too. Take it out of one of them.");
  }
  for (const [index, item] of hostDevices.entries()) {
    const path = ["hostDevices", index];
    if ((item.pci === undefined) === (item.usb === undefined))
      throw new InputError(path, "needs either pci or usb, and not both.");
    const first = hostDevices.findIndex((other) => isHostDevice(hostDeviceXml(other), item));
    if (first < index) throw new InputError(path, `is the same as hostDevices[${first}]. List it once.`);
    refuseIfInExtraXml(path, (xml) => isHostDevice(xml, item));
  }
  for (const [index, folder] of sharedFolders.entries()) {
    const path = ["sharedFolders", index, "tag"];
    const first = sharedFolders.findIndex(({ tag }) => tag === folder.tag);
    if (first < index) throw new InputError(path, `is that of sharedFolders[${first}]. Give each its own.`);
    refuseIfInExtraXml(path, (xml) => hasTag(xml, folder));
  }
  if (tpm) refuseIfInExtraXml("tpm", ({ name }) => name === "tpm");
  if (typeof tpm === "object" && tpm.model === "tpm-crb" && tpm.version === "1.2")
    throw new InputError("tpm.model", '"tpm-crb" needs version "2.0". Leave one out.');
  if (bootOrder) refuseIfInExtraXml("bootOrder", (xml) => descendants(xml, "boot").length > 0);
}

/** Reports what the host lacks. */
type Lack = (path: Path, problem: string) => void;

const NEEDS_ROOT =
  "needs the host's system daemon, and this is a user's session. Use a URI that ends in /system.";

async function vlanProblem(host: Host, { network, direct, virtualport, vlan }: Nic) {
  const forward = network === undefined ? undefined : await features.forwardingOf(host, network);
  if (virtualport || forward === "openvswitch") return undefined;
  if (direct?.mode === "passthrough" || forward === "passthrough" || forward === "hostdev") {
    return typeof vlan === "object"
      ? "an SR-IOV function takes one tag, and no trunk. Give a number."
      : undefined;
  }
  const other =
    "Use an Open vSwitch bridge with virtualport, or a bridge or direct on the host's VLAN device.";
  if (direct) return `macvtap can tag only in the mode "passthrough", on an SR-IOV function. ${other}`;
  if (network !== undefined && forward !== "bridge")
    return `the network "${network}" cannot tag traffic. ${other}`;
  return (await features.hasLibvirt(host, 11))
    ? undefined
    : `a Linux bridge tags only from libvirt 11 on. ${other}`;
}

async function checkNic(host: Host, nic: Nic, index: number, lacks: Lack): Promise<void> {
  const { direct, vlan, bandwidth = {} } = nic;
  const isSession = features.isSession(host);
  if (isSession && Object.keys(bandwidth).length > 0) lacks(["nics", index, "bandwidth"], NEEDS_ROOT);
  if (isSession && direct) return lacks(["nics", index, "direct"], NEEDS_ROOT);
  const devices = direct && (await features.networkDevices(host));
  if (direct && devices && !devices.includes(direct.device)) {
    const fix = suggestName(direct.device, devices);
    lacks(["nics", index, "direct", "device"], `the host has no network device "${direct.device}". ${fix}`);
  }
  const problem = vlan ? await vlanProblem(host, nic) : undefined;
  if (problem) lacks(["nics", index, "vlan"], problem);
}

async function hostDeviceProblem(host: Host, item: HostDevice, offers: features.Offers) {
  const { pci, usb } = item;
  const present = await features.hostDevices(host, pci === undefined ? "usb" : "pci");
  const count = present?.filter((device) => isHostDevice(device, item)).length;
  if (count === 0) {
    const tool = pci === undefined ? "lsusb" : "lspci -D";
    return `the host has no device ${pci ?? usb}. \`${tool}\` there lists those that it has.`;
  }
  if (Number(count) > 1)
    return `the host has ${count} devices ${usb}. Give a bus and a device, such as "001.004".`;
  if (pci === undefined || offers("hostdev", "pciBackend").includes("vfio")) return undefined;
  return "the host cannot pass PCI devices through. Turn on its IOMMU in the firmware and the kernel, and load vfio-pci.";
}

/** For a new VM. The cells of one that exists are in its definition, which the diff reads. */
function checkNumaCells({ operation }: Host, { known, given }: KnownInputs<Inputs>): void {
  const domain = element(
    "domain",
    {},
    parseExtraXml(known.extraXml).map(({ xml }) => xml),
  );
  const error = numaShortfall(domain, known.memoryMiB);
  if (!error) return;
  if (given.memoryMiB !== undefined) throw error;
  operation.warn(
    `The VM gets the memory of its NUMA cells, and not the default. Set memoryMiB: ${numaMiB(domain)}.`,
  );
}

/** A VM that is to stay off can be defined with what the host lacks, so it only gets a warning. */
export async function checkDevicesWithHost(host: Host, given: KnownInputs<Inputs>): Promise<void> {
  const { known, unknown, olds } = given;
  const lacks: Lack = (path, problem) => {
    const error = new InputError(path, problem);
    if (known.running !== false) throw error;
    host.operation.warn(`The VM could not be started as it is. ${error.message}`);
  };
  const willStart = olds?.running === false && known.running !== false;
  const isChanged = (input: InputName) => willStart || !isDeepStrictEqual(olds?.[input], known[input]);
  const entries = <T>(input: InputName, list: T[] = []) => (isChanged(input) ? [...list.entries()] : []);

  if (!olds) checkNumaCells(host, given);
  for (const [index, nic] of entries("nics", known.nics)) await checkNic(host, nic, index, lacks);

  const [devices, folders] = [
    entries("hostDevices", known.hostDevices),
    entries("sharedFolders", known.sharedFolders),
  ];
  const tpm = isChanged("tpm") && known.tpm;
  if ((devices.length + folders.length === 0 && !tpm) || unknown.has("arch")) return;
  const platform = choosePlatform(host.capabilities, known);
  const offers = await features.deviceOffers(host, platform);
  for (const [index, item] of devices) {
    const problem = await hostDeviceProblem(host, item, offers);
    if (problem) lacks(["hostDevices", index], problem);
  }
  for (const [index, { driver = "virtiofs", readonly }] of folders) {
    const refuse = (key: string, problem: string) =>
      new InputError(["sharedFolders", index, key], `${problem} Set driver: "9p".`);
    if (driver === "9p") continue;
    if (!offers("filesystem", "driverType").includes("virtiofs"))
      throw refuse("driver", "the host does not offer virtiofs.");
    if (features.isSession(host) && !(await features.hasLibvirt(host, 10)))
      throw refuse("driver", "a user's session has virtiofs only from libvirt 10 on.");
    if (readonly && !(await features.hasLibvirt(host, 11)))
      throw refuse("readonly", "virtiofs can be read-only only from libvirt 11 on.");
  }
  if (!tpm) return;
  if (!offers("tpm", "backendModel").includes("emulator"))
    throw new InputError("tpm", "the host cannot emulate a TPM. Install swtpm and its tools there.");
  const { model, version } = tpmDefaults(tpm === true ? {} : tpm, platform.arch);
  const versions = offers("tpm", "backendVersion");
  if (versions.length > 0 && !versions.includes(version))
    throw new InputError("tpm.version", `the host's swtpm has no ${version}. Use ${versions.join(" or ")}.`);
  if (typeof tpm === "object" && tpm.model !== undefined && !offers("tpm", "model").includes(model))
    throw new InputError("tpm.model", `the host has no "${model}" for ${platform.arch}. Leave model out.`);
}
