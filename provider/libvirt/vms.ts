/** All the VMs of a host, for finding those that use a volume, a network or a MAC. */
import type { Host } from "./host";
import { type DomainRef, domainRef, ignoring, procedures, repeatable, xdr } from "./rpc";
import { coalesced } from "./coalesce";
import { mayMention, parseXml, type XmlElement } from "./xml";

const { array, int, string, uhyper, uint } = xdr;

const calls = procedures("domain", {
  xml: repeatable(14, { domain: domainRef, flags: uint }, { xml: string }),
  blockResize: repeatable(251, { domain: domainRef, disk: string, bytes: uhyper, flags: uint }),
  list: repeatable(273, { wanted: int, flags: uint }, { domains: array(domainRef) }),
});

const CURRENT = 0;
export const AS_DEFINED = 2;
const IN_BYTES = 1;

export async function listDomains(host: Host): Promise<DomainRef[]> {
  return (await host.call(calls.list, { wanted: 1, flags: 0 })).domains;
}

export async function domainXml(host: Host, domain: DomainRef, flags: number): Promise<string> {
  return (await host.call(calls.xml, { domain, flags })).xml;
}

const describeAll = coalesced(async (host) => {
  const documents = (await listDomains(host)).flatMap((ref) =>
    (ref.id < 0 ? [CURRENT] : [CURRENT, AS_DEFINED]).map(async (flags) => ({
      ref,
      text: (await domainXml(host, ref, flags).catch(ignoring("noDomain"))) ?? "",
    })),
  );
  return Promise.all(documents);
});

/** A VM's XML. A running VM has two: the live one, and the one for its next start. */
export interface VmXml {
  ref: DomainRef;
  xml: XmlElement;
  live: boolean;
}

/** Those that may hold any of `names`. */
export async function vmsMentioning(host: Host, names: string[]): Promise<VmXml[]> {
  if (names.length === 0) return [];
  return (await describeAll(host))
    .filter(({ text }) => mayMention(text, names))
    .map(({ ref, text }) => {
      const xml = parseXml(text);
      return { ref, xml, live: xml.attributes.id !== undefined };
    });
}

export async function resizeLive(host: Host, domain: DomainRef, disk: string, bytes: number): Promise<void> {
  await host.call(calls.blockResize, { domain, disk, bytes, flags: IN_BYTES });
}
