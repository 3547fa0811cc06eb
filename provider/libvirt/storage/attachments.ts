/** The VMs that use a file, as a disk or beneath one, now or at their next boot. */
import { posix } from "node:path";
import type { Host } from "../host";
import type { DomainRef } from "../rpc";
import { vmsMentioning } from "../vms";
import { attributeAt, descendants, find, findAll, type XmlElement } from "../xml";
import { findPool } from "./pools";
import { pathInSource } from "./sources";

export interface Attachment {
  path: string;
  domain: DomainRef;
  /** The file is the top of a disk that is neither read-only nor shared. */
  exclusive: boolean;
  /** The disk's target, such as `vdb`, if the VM is running and has this very file as a disk. */
  liveDisk?: string;
}

/** A source gives a path, or a pool and a volume. */
async function pathIn(host: Host, source: XmlElement): Promise<string | undefined> {
  const { pool, volume } = source.attributes;
  if (pool === undefined || volume === undefined) return pathInSource(source);
  return posix.join((await findPool(host, pool))?.folder ?? pool, volume);
}

export async function attachmentsOf(host: Host, paths: string[]): Promise<Attachment[]> {
  const names = paths.map((path) => posix.basename(path));
  const attachments: Attachment[] = [];
  for (const { ref: domain, xml, live } of await vmsMentioning(host, names)) {
    for (const source of descendants(xml, "source")) {
      const path = await pathIn(host, source);
      if (path === undefined || !paths.includes(path)) continue;
      const disk = findAll(xml, "devices/disk").find((one) => find(one, "source") === source);
      const exclusive = disk !== undefined && !find(disk, "readonly") && !find(disk, "shareable");
      const liveDisk = live ? attributeAt(disk, "target", "dev") : undefined;
      attachments.push({ path, domain, exclusive, liveDisk });
    }
  }
  return attachments;
}
