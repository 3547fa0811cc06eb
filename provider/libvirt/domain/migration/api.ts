/** The calls of libvirt's `remote_protocol.x` that only a migration makes. */
import { action, domainRef, poolRef, procedures, repeatable, xdr } from "../../rpc";

const { array, bool, int, opaque, optional, string, struct, uhyper, uint } = xdr;
const [domain, cookie, flags, text] = [domainRef, opaque, uint, optional(string)];

/** Of libvirt's typed parameters, a migration here needs only strings. */
const parameters = array(struct({ name: string, type: int, value: string }));
const STRING = 7;

/** A name with a list is repeated, and one without a value is left out. */
export function typedParameters(values: Record<string, string | string[] | undefined>) {
  return Object.entries(values).flatMap(([name, all = []]) =>
    [all].flat().map((value) => ({ name, type: STRING, value })),
  );
}

export const migrationCalls = procedures("migration", {
  job: repeatable(163, { domain }, { type: int, elapsed: uhyper, left: uhyper, total: uhyper, sent: uhyper }),
  abortJob: repeatable(164, { domain }),
  begin: action(302, { domain, parameters, flags }, { cookie, xml: string }),
  prepare: action(303, { parameters, cookie, flags }, { cookie, uri: text }),
  perform: action(305, { domain, daemonUri: text, parameters, cookie, flags }, { cookie }),
  finish: action(306, { parameters, cookie, flags, cancelled: bool }, { domain, cookie }),
  confirm: action(307, { domain, parameters, cookie, flags, cancelled: bool }),
});

export const hostCalls = procedures("host", {
  poolInfo: repeatable(87, { pool: poolRef }, { state: uint, capacity: uhyper, used: uhyper, free: uhyper }),
  lookupInterface: repeatable(128, { name: string }),
  isPersistent: repeatable(151, { domain }, { persistent: bool }),
  compareCpu: repeatable(158, { xml: string, flags }, { result: int }),
  memory: repeatable(
    228,
    { wanted: int, cell: int, flags },
    { kib: array(struct({ name: string, value: uhyper })) },
  ),
  compareGuestCpu: repeatable(
    393,
    { emulator: text, arch: text, machine: text, type: text, xml: string, flags },
    { result: int },
  ),
  checkpoints: repeatable(
    413,
    { domain, wanted: int, flags },
    { checkpoints: array(struct({ name: string, domain })) },
  ),
});
