/** The domain calls of libvirt's `remote_protocol.x`, but for those that ../vms.ts shares. */
import type { Host } from "../host";
import {
  action,
  type DomainRef,
  domainRef,
  ignoring,
  networkRef,
  type Procedure,
  procedures,
  repeatable,
  xdr,
} from "../rpc";
import { AS_DEFINED, domainXml } from "../vms";
import { findAll, parseXml, renderXml, textAt, type XmlElement } from "../xml";

const { array, bool, int, optional, string, struct, uhyper, uint, uuid } = xdr;

/** `opaque<>`, here only ever written. */
const bytes: xdr.Codec<Buffer> = {
  read: (reader) => reader.take(uint.read(reader)),
  write(value, parts) {
    uint.write(value.length, parts);
    parts.push(value, Buffer.alloc((4 - (value.length % 4)) % 4));
  },
};

const domain = domainRef;
const flags = uint;
const address = struct({ type: int, address: string, prefix: uint });
const guestInterface = struct({ name: string, mac: optional(string), addresses: array(address) });

export type GuestInterface = xdr.ValueOf<typeof guestInterface>;

export const calls = procedures("domain", {
  autostart: repeatable(15, { domain }, { autostart: bool }),
  lookupByName: repeatable(23, { name: string }, { domain }),
  lookupByUuid: repeatable(24, { uuid }, { domain }),
  resume: action(28, { domain }),
  setAutostart: repeatable(29, { domain, autostart: bool }),
  isPersistent: repeatable(151, { domain }, { persistent: bool }),
  attach: action(160, { domain, xml: string, flags }),
  detach: action(161, { domain, xml: string, flags }),
  updateDevice: repeatable(174, { domain, xml: string, flags }),
  hasManagedSave: repeatable(183, { domain, flags }, { saved: bool }),
  blockInfo: repeatable(194, { domain, disk: string, flags }, { allocation: uhyper, capacity: uhyper }),
  start: action(196, { domain, flags }),
  setVcpus: repeatable(199, { domain, count: uint, flags }),
  setMemory: repeatable(204, { domain, kib: uhyper, flags }),
  state: repeatable(212, { domain, flags }, { state: int }),
  pinVcpu: repeatable(225, { domain, vcpu: uint, cpus: bytes, flags }),
  undefine: repeatable(231, { domain, flags }),
  powerOff: repeatable(234, { domain, flags }),
  shutDown: repeatable(258, { domain, flags }),
  metadata: repeatable(265, { domain, type: int, uri: optional(string), flags }, { xml: string }),
  wakeUp: action(267, { domain, flags }),
  snapshots: repeatable(
    274,
    { domain, wanted: int, flags },
    { snapshots: array(struct({ name: string, domain })) },
  ),
  pinEmulator: repeatable(279, { domain, cpus: bytes, flags }),
  listNetworks: repeatable(283, { wanted: int, flags }, { networks: array(networkRef) }),
  define: repeatable(350, { xml: string, flags }, { domain }),
  addresses: repeatable(353, { domain, source: uint, flags }, { interfaces: array(guestInterface) }),
  rename: action(358, { domain, name: optional(string), flags }),
});

/** Which of a domain's two configurations a call is about. */
export const [LIVE, CONFIG] = [1, 2];
/** Without `SECURE`, defining what was read would erase the VM's passwords. */
const SECURE = 1;
const VALIDATE = 1;

/** In the order of libvirt's numbers for them. */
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

/** A VM at one moment. */
export interface VmInfo {
  name: string;
  state: State;
  /** What it boots with next. */
  defined: XmlElement;
  /** What it runs with, unless it is shut off. */
  live?: XmlElement;
}

/** One domain on one host. */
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

  call<A extends { domain: DomainRef }, R>(procedure: Procedure<A, R>, args: Omit<A, "domain">): Promise<R> {
    return this.host.call(procedure, { ...args, domain: this.ref } as A);
  }

  async state(): Promise<State> {
    return STATES[(await this.call(calls.state, { flags: 0 })).state] ?? "nostate";
  }

  defined(): Promise<XmlElement> {
    return this.xml(SECURE | AS_DEFINED);
  }

  async live(): Promise<XmlElement | undefined> {
    const domain = await this.xml(SECURE);
    return domain.attributes.id === undefined ? undefined : domain;
  }

  async info(): Promise<VmInfo> {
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
    return (await this.call(calls.blockInfo, { disk: target, flags: 0 })).capacity;
  }

  async snapshotNames(): Promise<string[]> {
    const { snapshots } = await this.call(calls.snapshots, { wanted: 1, flags: 0 });
    return snapshots.map(({ name }) => name).sort();
  }

  private async xml(flags: number): Promise<XmlElement> {
    const xml = parseXml(await domainXml(this.host, this.ref, flags));
    for (const { attributes } of findAll(xml, "devices/graphics")) this.operation.hide(attributes.passwd);
    return xml;
  }
}
