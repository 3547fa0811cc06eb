/** Finds VMs by our mark, or by their UUID or name. */
import type { Context, Marked, Search } from "../../lifecycle/definition";
import type { Mark } from "../../lifecycle/marks";
import { coalesced } from "../coalesce";
import type { Host } from "../host";
import { type DomainRef, ignoring, isLibvirtError } from "../rpc";
import { listDomains } from "../vms";
import { parseXml } from "../xml";
import { calls, CONFIG, Vm } from "./api";
import { NAMESPACE, parseMetadata } from "./metadata";

const CUSTOM_ELEMENT = 2;

/** Nothing if the VM has gone. */
async function readMark(host: Host, domain: DomainRef): Promise<Partial<Mark> | undefined> {
  try {
    const { xml } = await host.call(calls.metadata, {
      domain,
      type: CUSTOM_ELEMENT,
      uri: NAMESPACE,
      flags: CONFIG,
    });
    return parseMetadata(parseXml(xml), domain.uuid) ?? {};
  } catch (error) {
    return isLibvirtError(error, "noMetadata") ? {} : ignoring("noDomain", "operationInvalid")(error);
  }
}

/** A VM gets its mark from the call that makes it, so each is asked once in a run. */
const knownMarks = new Map<string, Partial<Mark>>();

const listOwners = coalesced(async (host) => {
  const owners = (await listDomains(host)).map(async (domain) => {
    const key = `${host.uri} ${domain.uuid}`;
    const mark = knownMarks.get(key) ?? (await readMark(host, domain));
    if (mark) knownMarks.set(key, mark);
    return { domain, owner: mark?.owner };
  });
  return Promise.all(owners);
});

/** What is remembered only picks whom to ask. The VM that a create made has its nonce for a UUID. */
export async function findMarked({ session: host }: Context<Host>, { mark }: Search): Promise<Marked[]> {
  const marked = (await listOwners(host))
    .filter(({ domain, owner }) => domain.uuid === mark.nonce || owner === mark.owner)
    .map(async ({ domain }) => {
      const { nonce, owner } = (await readMark(host, domain)) ?? {};
      return nonce === mark.nonce || owner === mark.owner ? [{ id: domain.uuid, nonce }] : [];
    });
  return (await Promise.all(marked)).flat();
}

export async function findId({ session }: Context<Host>, reference: string): Promise<string | undefined> {
  return (await Vm.find(session, reference))?.uuid;
}
