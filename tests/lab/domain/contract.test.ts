import assert from "node:assert/strict";
import { LibvirtDomain } from "../../../sdk";
import { keepsTheContract } from "../../support/contract";
import { definedXml, domainsNamed, memoryMiBIn, STOPPED, undefine, volumesOf } from "../../support/domains";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { labSetting } from "../../support/scratch";
import { virsh } from "../../support/virsh";

describe("a VM", () => {
  useEmptyCache();

  keepsTheContract(LibvirtDomain, () => {
    const otherHost = labSetting("LAB_LIBVIRT_OTHER_URI");
    return {
      args: {
        ...STOPPED,
        seed: "cloud-init",
        disks: [{ name: "system", sizeGiB: 0.01 }],
        nics: [{ network: "default" }],
      },
      update: {
        args: { memoryMiB: 96 },
        assertApplied: async (id) => assert.equal(memoryMiBIn(await definedXml(id)), 96),
        drift: (id) => virsh("setmem", id, "48M", "--config"),
      },
      replacement: { disks: [{ name: "system", image: localFile(rawImage(2 ** 20)) }] },
      badInput: { args: { nics: [{ network: "default", mac: "52:54" }] }, path: "nics[0].mac" },
      secret: (content) => ({ files: [{ path: "/etc/token", content }] }),
      failure: { args: { running: true, nics: [{ bridge: "missing0" }] }, reason: /missing0/ },
      elsewhere: { args: { uri: otherHost }, env: { LIBVIRT_DEFAULT_URI: otherHost } },
      uniqueNames: true,
      service: {
        idsNamed: domainsNamed,
        parts: volumesOf,
        async remove(id) {
          await undefine(id);
          for (const path of await volumesOf(id)) await virsh("vol-delete", path);
        },
      },
    };
  });
});
