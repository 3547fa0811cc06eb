import assert from "node:assert/strict";
import { join } from "node:path";
import { isoImage } from "../../../provider/seed/iso";
import { run } from "../../support/child-process";
import { STOPPED, useDomains } from "../../support/domains";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { labSetting, scratchFolder } from "../../support/scratch";

const mac = "52:54:00:0a:0b:0c";
const empty = { sizeGiB: 1 };
const image = () => localFile(rawImage(4 * 2 ** 20));
const iso = () => localFile(isoImage("x", { a: "b" }));

async function overlay() {
  const path = join(scratchFolder(), "overlay.qcow2");
  await run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", image(), path);
  return path;
}

const REFUSALS: [string, () => object | Promise<object>, RegExp][] = [
  [
    "an unknown pool",
    () => ({ pool: "defualt", disks: [empty] }),
    /^pool: .* has no pool "defualt".*default/,
  ],
  ["an unknown pool for the seed", () => ({ pool: "none", seed: "cloud-init" }), /^pool: .* has no pool/],
  [
    "a disk's unknown pool",
    () => ({ disks: [{ ...empty, pool: "none" }] }),
    /^disks\[0\].pool: .* has no pool/,
  ],
  [
    "an unknown network",
    () => ({ nics: [{ network: "defualt" }] }),
    /^nics\[0\].network: .*Did you mean "default"/,
  ],
  [
    "an unknown volume",
    () => ({ disks: [{ volume: "none" }] }),
    /^disks\[0\].volume: .* has no volume "default\/none"/,
  ],
  [
    "a machine that the host lacks",
    () => ({ machine: "q36" }),
    /^machine: the host has no "q36".*Did you mean "q35"/,
  ],
  [
    "an architecture that the host lacks",
    () => ({ arch: "sparc" }),
    /^arch: .*no emulator for sparc.*x86_64/,
  ],
  ["KVM where there is none", () => ({ type: "kvm" }), /^type: the host does not offer kvm/],
  ["a CPU that the host lacks", () => ({ cpuset: "0,4000" }), /^cpuset: the host has no CPU 4000/],
  ["a CPU set that is none", () => ({ cpuset: "3-1" }), /^cpuset: must list/],
  ["too few CPUs at most", () => ({ vcpus: 4, maxVcpus: 2 }), /^maxVcpus: is less than vcpus/],
  [
    "a BIOS with Secure Boot",
    () => ({ firmware: "bios", loader: { secure: true } }),
    /^firmware: contradicts loader/,
  ],
  [
    "a duplicate MAC",
    () => ({
      nics: [
        { bridge: "a", mac },
        { bridge: "b", mac: mac.toUpperCase() },
      ],
    }),
    /^nics\[1\].mac: is the same as that of nics\[0\]/,
  ],
  [
    "a multicast MAC",
    () => ({ nics: [{ bridge: "a", mac: "01:00:5e:00:00:01" }] }),
    /^nics\[0\].mac: is a multicast/,
  ],
  [
    "a NIC that is plugged in nowhere",
    () => ({ nics: [{}] }),
    /^nics\[0\]: needs either a network or a bridge/,
  ],
  [
    "a duplicate disk name",
    () => ({ disks: [{ ...empty, name: "disk1" }, empty] }),
    /^disks\[1\].name: is the same as/,
  ],
  [
    "a disk name with a slash",
    () => ({ disks: [{ ...empty, name: "../x" }] }),
    /^disks\[0\].name: must not hold a "\/"/,
  ],
  ["an empty disk with no size", () => ({ disks: [{}] }), /^disks\[0\].sizeGiB: is required/],
  [
    "a size for a volume",
    () => ({ disks: [{ ...empty, volume: "x" }] }),
    /^disks\[0\].sizeGiB: cannot be set with volume/,
  ],
  [
    "a raw overlay",
    () => ({ disks: [{ image: image(), format: "raw", clone: "overlay" }] }),
    /^disks\[0\].clone: /,
  ],
  [
    "a disk smaller than its image",
    () => ({ disks: [{ image: image(), sizeGiB: 0.002 }] }),
    /^disks\[0\].sizeGiB: 0.002 is smaller than the image's 0.0039 GiB/,
  ],
  [
    "a missing image",
    () => ({ disks: [{ image: `${labSetting("LAB_FILES_URL")}/none.qcow2` }] }),
    /^disks\[0\].image: .*404/,
  ],
  [
    "an image with a backing file",
    async () => ({ disks: [{ image: await overlay() }] }),
    /^disks\[0\].image: .*backing/,
  ],
  ["a size for a CD-ROM", () => ({ disks: [{ ...empty, image: iso() }] }), /^disks\[0\].sizeGiB: .*ISO/],
  [
    "IDE on q35",
    () => ({ machine: "q35", disks: [{ ...empty, bus: "ide" }] }),
    /^disks\[0\].bus: .*has no IDE/,
  ],
  [
    "qemu-nbd with no disk to edit",
    () => ({ seed: true, disks: [empty, { image: iso() }] }),
    /^seed: "qemu-nbd" needs a disk/,
  ],
  ["an address with no NIC", () => ({ waitFor: "address" }), /^waitFor: .*has no NIC/],
  [
    "extraXml that is not closed",
    () => ({ extraXml: "<tpm>\n<backend>\n</tpm>" }),
    /^extraXml: is not well-formed XML: .* on line 3/,
  ],
  ["extraXml that is no XML", () => ({ extraXml: "tpm: true" }), /^extraXml: is not well-formed/],
  ["extraXml with an undeclared prefix", () => ({ extraXml: "<a:b/>" }), /^extraXml: is not well-formed/],
  [
    "extraXml that a field covers",
    () => ({ extraXml: "<memory>1</memory>" }),
    /^extraXml: .*Set memoryMiB instead/,
  ],
];

describe("a VM's preview", () => {
  useEmptyCache();
  const newVm = useDomains();

  for (const [what, args, message] of REFUSALS) {
    it(`refuses ${what}`, async () => {
      await assert.rejects(newVm().preview({ ...STOPPED, ...(await args()) }), { message });
    });
  }
});
