/** The VMs that use a volume. */
import type { Host } from "../host";
import { type DomainRef, domainRef, ignoring, procedures, repeatable, xdr } from "../rpc";
import { descendants, parseXml } from "../xml";
import type { Volume } from "./volumes";

const { array, int, string, uhyper, uint } = xdr;

const domainCalls = procedures("domain", {
  xml: repeatable(14, { domain: domainRef, flags: uint }, { xml: string }),
  blockResize: repeatable(251, { domain: domainRef, disk: string, bytes: uhyper, flags: uint }),
  list: repeatable(273, { wanted: int, flags: uint }, { domains: array(domainRef) }),
});

const [AS_IT_IS, NEXT_BOOT] = [0, 2];
const IN_BYTES = 1;

export interface Attachment {
  domain: DomainRef;
  /** The disk's target, such as `vdb`, if the VM is running and writes to this very volume. */
  liveDisk?: string;
}

/** `undefined` if the XML does not name the volume, even as a backing file. */
function useIn(xml: string, { path, pool, name }: Volume): { disk?: string } | undefined {
  // Parsing is the cost on a host with hundreds of VMs, and these characters are never escaped.
  if (!(name.match(/[\w.-]+/g) ?? []).every((part) => xml.includes(part))) return undefined;
  for (const disk of descendants(parseXml(xml), "disk")) {
    const source = descendants(disk, "source").find(
      ({ attributes: it }) => it.file === path || it.dev === path || (it.pool === pool && it.volume === name),
    );
    if (!source) continue;
    return {
      disk: disk.children.includes(source) ? descendants(disk, "target")[0]?.attributes.dev : undefined,
    };
  }
  return undefined;
}

export async function attachmentsOf(host: Host, volume: Volume): Promise<Attachment[]> {
  const use = async (domain: DomainRef, flags: number) => {
    const answer = await host.call(domainCalls.xml, { domain, flags }).catch(ignoring("noDomain"));
    return answer && useIn(answer.xml, volume);
  };
  const { domains } = await host.call(domainCalls.list, { wanted: 1, flags: 0 });
  const attachments = await Promise.all(
    domains.map(async (domain): Promise<Attachment[]> => {
      const live = domain.id >= 0 ? await use(domain, AS_IT_IS) : undefined;
      return live || (await use(domain, NEXT_BOOT)) ? [{ domain, liveDisk: live?.disk }] : [];
    }),
  );
  return attachments.flat();
}

export async function resizeLive(host: Host, domain: DomainRef, disk: string, bytes: number): Promise<void> {
  await host.call(domainCalls.blockResize, { domain, disk, bytes, flags: IN_BYTES });
}
