/** The VMs that use a volume, as a disk or as a disk's backing file. */
import type { Host } from "../host";
import type { DomainRef } from "../rpc";
import { vmsMentioning } from "../vms";
import { attributeAt, descendants, findAll, type XmlElement } from "../xml";
import type { Volume } from "./volumes";

export interface Attachment {
  domain: DomainRef;
  /** The disk's target, such as `vdb`, if the VM is running and has this very volume as a disk. */
  liveDisk?: string;
}

export async function attachmentsOf(host: Host, { path, pool, name }: Volume): Promise<Attachment[]> {
  const isIt = ({ attributes: source }: XmlElement) =>
    source.file === path || source.dev === path || (source.pool === pool && source.volume === name);
  const attachments = new Map<string, Attachment>();
  for (const view of ["defined", "running"] as const) {
    for (const { ref, xml } of await vmsMentioning(host, name, view)) {
      if (!descendants(xml, "source").some(isIt)) continue;
      const disk = findAll(xml, "devices/disk").find((one) => findAll(one, "source").some(isIt));
      const liveDisk = view === "running" ? attributeAt(disk, "target", "dev") : undefined;
      attachments.set(ref.uuid, { domain: ref, liveDisk });
    }
  }
  return [...attachments.values()];
}
