/** The domain calls of libvirt's `remote_protocol.x`, but for those that ../vms.ts shares. */
import { action, domainRef, networkRef, procedures, repeatable, xdr } from "../rpc";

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
  attach: action(160, { domain, xml: string, flags }),
  detach: action(161, { domain, xml: string, flags }),
  updateDevice: repeatable(174, { domain, xml: string, flags }),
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
  pinEmulator: repeatable(279, { domain, cpus: bytes, flags }),
  listNetworks: repeatable(283, { wanted: int, flags }, { networks: array(networkRef) }),
  define: repeatable(350, { xml: string, flags }, { domain }),
  addresses: repeatable(353, { domain, source: uint, flags }, { interfaces: array(guestInterface) }),
  rename: action(358, { domain, name: optional(string), flags }),
});

/** Which of a domain's two configurations a call is about. */
export const [LIVE, CONFIG] = [1, 2];
