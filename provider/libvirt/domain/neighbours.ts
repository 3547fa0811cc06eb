/** The other VMs on the host: which of them carry our mark, and what they hold. */
import type { Marked, Search } from "../../lifecycle/definition";
import { NONCE_LABEL } from "../../lifecycle/marks";
import type { Host } from "../host";
import { type DomainRef, ignoring } from "../rpc";
import { find, findAll, parseXml, type XmlElement } from "../xml";
import { calls, CONFIG } from "./procedures";
import { pathsOf } from "./xml/disks";
import { NAMESPACE } from "./xml/ledger";
import { allMacs } from "./xml/nics";

const CUSTOM_ELEMENT = 2;

async function listDomains(host: Host): Promise<DomainRef[]> {
  return (await host.call(calls.list, { wanted: 1, flags: 0 })).domains;
}

export async function findMarked(host: Host, { mark }: Search): Promise<Marked[]> {
  async function markOf(domain: DomainRef): Promise<Marked[]> {
    const answer = await host
      .call(calls.metadata, { domain, type: CUSTOM_ELEMENT, uri: NAMESPACE, flags: CONFIG })
      .catch(ignoring("noDomain", "noMetadata", "operationInvalid"));
    if (!answer?.xml.includes(mark.owner) && !answer?.xml.includes(mark.nonce)) return [];
    const { uuid, [NONCE_LABEL]: nonce } = parseXml(answer.xml).attributes;
    return uuid === domain.uuid ? [{ id: uuid, nonce }] : [];
  }
  return (await Promise.all((await listDomains(host)).map(markOf))).flat();
}

export interface Holder {
  /** The MAC or the path. */
  held: string;
  name: string;
}

/** A disk's whole chain counts, and with `written` only a file on top that is neither read-only nor shared. */
function holdingsIn(domain: XmlElement, written: boolean): string[] {
  const disks = findAll(domain, "devices/disk");
  const exclusive = disks.filter((disk) => !find(disk, "readonly") && !find(disk, "shareable"));
  const paths = written ? exclusive.flatMap((disk) => pathsOf(disk).slice(0, 1)) : disks.flatMap(pathsOf);
  return [...allMacs(domain), ...paths];
}

/** The VMs other than `uuid` that have any of these MACs or files, now or at their next boot. */
export async function holdersOf(host: Host, uuid: string | undefined, wanted: string[], written = false) {
  if (wanted.length === 0) return [];
  // Parsing is the cost on a host with hundreds of VMs, and these characters are never escaped.
  const mayHold = (xml: string) =>
    wanted.some((one) => one.split(/[^\w.:/-]+/).every((part) => xml.includes(part)));
  async function heldBy(domain: DomainRef, flags: number): Promise<Holder[]> {
    const answer = await host.call(calls.xml, { domain, flags }).catch(ignoring("noDomain"));
    const held = answer && mayHold(answer.xml) ? holdingsIn(parseXml(answer.xml), written) : [];
    return wanted.filter((one) => held.includes(one)).map((one) => ({ held: one, name: domain.name }));
  }
  const others = (await listDomains(host)).filter((domain) => domain.uuid !== uuid);
  const looks = others.flatMap((domain) =>
    (domain.id < 0 ? [0] : [0, CONFIG]).map((flags) => heldBy(domain, flags)),
  );
  return (await Promise.all(looks)).flat();
}
