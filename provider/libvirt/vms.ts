/** What volumes and networks need to know about the VMs that may be using them. */
import type { Host } from "./host";
import { type DomainRef, domainRef, ignoring, procedures, repeatable, xdr } from "./rpc";
import { parseXml, type XmlElement } from "./xml";

const { array, int, string, uhyper, uint } = xdr;

const calls = procedures("domain", {
  xml: repeatable(14, { domain: domainRef, flags: uint }, { xml: string }),
  blockResize: repeatable(251, { domain: domainRef, disk: string, bytes: uhyper, flags: uint }),
  list: repeatable(273, { wanted: int, flags: uint }, { domains: array(domainRef) }),
});

const VIEWS = { running: { list: 1, xml: 0 }, defined: { list: 4, xml: 2 } };
const IN_BYTES = 1;

export interface Vm {
  ref: DomainRef;
  xml: XmlElement;
}

/** The VMs whose XML, as they run or as they will next start, may hold `name`. */
export async function vmsMentioning(host: Host, name: string, view: keyof typeof VIEWS): Promise<Vm[]> {
  // Parsing is the cost on a host with hundreds of VMs, and these characters are never escaped.
  const parts = name.match(/[\w.-]+/g) ?? [];
  const { domains } = await host.call(calls.list, { wanted: 1, flags: VIEWS[view].list });
  const vms = await Promise.all(
    domains.map(async (ref) => {
      const answer = await host
        .call(calls.xml, { domain: ref, flags: VIEWS[view].xml })
        .catch(ignoring("noDomain"));
      return answer && parts.every((part) => answer.xml.includes(part))
        ? [{ ref, xml: parseXml(answer.xml) }]
        : [];
    }),
  );
  return vms.flat();
}

export async function resizeLive(host: Host, domain: DomainRef, disk: string, bytes: number): Promise<void> {
  await host.call(calls.blockResize, { domain, disk, bytes, flags: IN_BYTES });
}
