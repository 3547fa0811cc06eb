/** One domain on one host. */
import type { Host } from "../host";
import { type DomainRef, ignoring, xdr } from "../rpc";
import { AS_DEFINED, domainXml } from "../vms";
import { parseXml, renderXml, textAt, type XmlElement } from "../xml";
import { calls } from "./procedures";

const STATES = [
  "nostate",
  "running",
  "blocked",
  "paused",
  "shutdown",
  "shutoff",
  "crashed",
  "pmsuspended",
] as const;

export type State = (typeof STATES)[number];

/** Without `SECURE`, defining what was read would erase the VM's passwords. */
const SECURE = 1;
const VALIDATE = 1;

/** A VM at one moment. */
export interface Sight {
  name: string;
  state: State;
  /** What it boots with next. */
  defined: XmlElement;
  /** What it runs with, unless it is shut off. */
  live?: XmlElement;
}

export class Vm {
  readonly ref: DomainRef;

  /** libvirt goes by the UUID alone, so the name in `ref` may be out of date. */
  constructor(
    readonly host: Host,
    readonly uuid: string,
    name = uuid,
  ) {
    this.ref = { name, uuid, id: -1 };
  }

  /** The domain with this UUID or name. */
  static async find(host: Host, reference: string): Promise<Vm | undefined> {
    const byUuid = xdr.isUuid(reference)
      ? await host.call(calls.lookupByUuid, { uuid: reference }).catch(ignoring("noDomain"))
      : undefined;
    const found =
      byUuid ?? (await host.call(calls.lookupByName, { name: reference }).catch(ignoring("noDomain")));
    return found && new Vm(host, found.domain.uuid, found.domain.name);
  }

  get operation() {
    return this.host.operation;
  }

  /** The same VM with a short deadline of its own, for undoing work after the operation's has passed. */
  forCleanup(): Vm {
    return new Vm(this.host.forCleanup(), this.uuid, this.ref.name);
  }

  async state(): Promise<State> {
    return STATES[(await this.host.call(calls.state, { domain: this.ref, flags: 0 })).state] ?? "nostate";
  }

  defined(): Promise<XmlElement> {
    return this.xml(SECURE | AS_DEFINED);
  }

  async live(): Promise<XmlElement | undefined> {
    const domain = await this.xml(SECURE);
    return domain.attributes.id === undefined ? undefined : domain;
  }

  async look(): Promise<Sight> {
    const [state, defined] = await Promise.all([this.state(), this.defined()]);
    const live = state === "shutoff" ? undefined : await this.live();
    return { name: textAt(defined, "name") ?? "", state: live ? state : "shutoff", defined, live };
  }

  /** @param strictly Refuse what libvirt's schema does not know, which it would otherwise drop in silence. */
  async define(domain: XmlElement, strictly = false): Promise<void> {
    await this.host.call(calls.define, { xml: renderXml(domain), flags: strictly ? VALIDATE : 0 });
  }

  /** The size that the guest sees, also of a file in no pool. */
  async capacityOf(target: string): Promise<number> {
    return (await this.host.call(calls.blockInfo, { domain: this.ref, disk: target, flags: 0 })).capacity;
  }

  private async xml(flags: number): Promise<XmlElement> {
    const xml = await domainXml(this.host, this.ref, flags);
    for (const [, password] of xml.matchAll(/ passwd='([^']*)'/g)) this.operation.hide(password);
    return parseXml(xml);
  }
}
