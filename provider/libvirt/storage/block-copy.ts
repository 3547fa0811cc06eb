/**
 * Copies between volumes where libvirt's storage drivers cannot: RBD's neither uploads nor copies from another
 * pool, and ZFS's does not convert. QEMU can do all of it, so the source is given to a VM that is never let run,
 * and libvirt's block copy writes it to the target.
 */
import { randomUUID } from "node:crypto";
import { UncertainError } from "../../lifecycle/errors";
import { done, pending, waitFor } from "../../lifecycle/wait";
import type { Host } from "../host";
import {
  action,
  type DomainRef,
  domainRef,
  ignoring,
  isLibvirtError,
  procedures,
  repeatable,
  xdr,
} from "../rpc";
import { domainXml } from "../vms";
import { add, attributeAt, element, parseXml, renderXml, textAt, type XmlElement } from "../xml";
import { listPools, type Pool } from "./pools";
import { diskTypeOf, sourceElement } from "./sources";
import type { VolumeFormat } from "./volumes";

const { array, bool, int, string, uhyper, uint } = xdr;
const [domain, disk, flags] = [domainRef, string, uint];

const calls = procedures("domain", {
  startNew: action(10, { xml: string, flags }, { domain }),
  powerOff: repeatable(234, { domain, flags }),
  endJob: action(237, { domain, disk, flags }),
  job: repeatable(
    238,
    { domain, disk, flags },
    { found: bool, type: int, limit: uhyper, at: uhyper, end: uhyper },
  ),
  blockCopy: action(345, { domain, disk, xml: string, parameters: array(int), flags }),
});

/** libvirt ends such a VM when our connection does, so a crash leaves none. */
const PAUSED_UNTIL_WE_DISCONNECT = 1 | 2;
const REUSE_TARGET = 2;
const DISK = "vda";

export const SECTOR_BYTES = 512;

export interface DiskFile {
  path: string;
  format: VolumeFormat;
}

const diskXml = ({ path, format }: DiskFile, source: XmlElement, ...rest: XmlElement[]) =>
  element(
    "disk",
    { type: diskTypeOf(path), device: "disk" },
    element("driver", { name: "qemu", type: format }),
    source,
    rest,
  );

function vmXml(host: Host, name: string, from: DiskFile, pools: Pool[]): XmlElement {
  const machine = textAt(host.capabilities, "host/cpu/arch") === "aarch64" ? "virt" : undefined;
  return element(
    "domain",
    { type: "qemu" },
    element("name", {}, name),
    element("memory", { unit: "MiB" }, 32),
    element("os", {}, element("type", { machine }, "hvm")),
    element(
      "devices",
      {},
      diskXml(
        from,
        sourceElement(from.path, pools),
        element("target", { dev: DISK, bus: "virtio" }),
        element("readonly"),
      ),
      element("controller", { type: "usb", model: "none" }),
      element("memballoon", { model: "none" }),
    ),
  );
}

async function waitUntilCopied(host: Host, domain: DomainRef, path: string): Promise<void> {
  async function poll() {
    const job = await host.call(calls.job, { domain, disk: DISK, flags: 0 });
    if (!job.found) {
      throw new Error(
        `QEMU could not write ${path}. Check that its pool has room, and read the log of the VM ${domain.name} on the host.`,
      );
    }
    const xml = job.at === job.end ? parseXml(await domainXml(host, domain, 0)) : undefined;
    return {
      ready: attributeAt(xml, "devices/disk/mirror", "ready") === "yes",
      share: job.at / (job.end || 1),
    };
  }
  await waitFor(
    poll,
    ({ ready, share }) => (ready ? done() : pending(`copying to ${path}: ${Math.floor(share * 100)}%`)),
    host.operation,
  );
}

/**
 * @param to It exists. A raw one may be larger than the source, and any other has the same size.
 * @param bytes The source's size as a guest sees it, in whole sectors.
 */
export async function blockCopy(host: Host, from: DiskFile, to: DiskFile, bytes: number): Promise<void> {
  const pools = await listPools(host, "rbd");
  const target = sourceElement(to.path, pools);
  // QEMU copies only between disks of one size.
  if (to.format === "raw")
    add(target, element("slices", {}, element("slice", { type: "storage", offset: 0, size: bytes })));
  const xml = renderXml(vmXml(host, `pulumi-copy-${randomUUID()}`, from, pools));
  const { domain } = await host.call(calls.startNew, { xml, flags: PAUSED_UNTIL_WE_DISCONNECT });
  try {
    const copy = {
      domain,
      disk: DISK,
      xml: renderXml(diskXml(to, target)),
      parameters: [],
      flags: REUSE_TARGET,
    };
    await host.call(calls.blockCopy, copy);
    await waitUntilCopied(host, domain, to.path);
    // Ending a job that is ready flushes the copy and lets go of it.
    await host.call(calls.endJob, { domain, disk: DISK, flags: 0 });
  } catch (cause) {
    if (!isLibvirtError(cause, "noDomain")) throw cause;
    throw new UncertainError(`The VM that was copying to ${to.path} ended before it was done.`, { cause });
  } finally {
    await host
      .forCleanup()
      .call(calls.powerOff, { domain, flags: 0 })
      .catch(ignoring("noDomain", "operationInvalid"));
  }
}
