/** The values of libvirt's `virErrorNumber` that something here acts on. */
const CODES = {
  internal: 1,
  noSupport: 3,
  invalidArgument: 8,
  operationFailed: 9,
  system: 38,
  rpc: 39,
  noDomain: 42,
  noNetwork: 43,
  noPool: 49,
  noVolume: 50,
  operationInvalid: 55,
  noInterface: 57,
  noSecret: 66,
  configUnsupported: 67,
  noSnapshot: 72,
  noMetadata: 80,
  operationUnsupported: 84,
  cpuIncompatible: 91,
  invalidSchema: 92,
  deviceMissing: 99,
} as const;

export type ErrorKind = keyof typeof CODES;

function adviceOn(reason: string): string {
  if (/lvcreate[^]*signature detected/.test(reason)) {
    return (
      "\nThe free space holds what a deleted volume left, and libvirt cannot answer LVM's question about it. Set " +
      "allocation/wipe_signatures_when_zeroing_new_lvs = 0 in the host's /etc/lvm/lvm.conf."
    );
  }
  if (/^cannot unlink file .*: Permission denied$/.test(reason))
    return ". On NFS, libvirt deletes a file as its owner. Let QEMU's account write to the exported folder.";
  // libvirt checks for a bridge only by asking for its MTU, and reports that.
  const bridge = /^Cannot get interface MTU on '(.+)': No such device$/.exec(reason)?.[1];
  return bridge
    ? `. The host has no bridge "${bridge}". Make it there, or give the NIC a network instead.`
    : "";
}

/** The daemon's own refusal. */
export class LibvirtError extends Error {
  constructor(
    readonly code: number,
    /** libvirt's own message. */
    readonly reason: string,
  ) {
    super(`libvirt: ${reason}${adviceOn(reason)}`);
  }
}

export function isLibvirtError(error: unknown, ...kinds: ErrorKind[]): error is LibvirtError {
  return error instanceof LibvirtError && kinds.some((kind) => CODES[kind] === error.code);
}

/** For `.catch`: turns these refusals, and no other failure, into `undefined`. */
export function ignoring(...kinds: ErrorKind[]): (error: unknown) => undefined {
  return (error) => {
    if (isLibvirtError(error, ...kinds)) return undefined;
    throw error;
  };
}

/** A message that breaks the protocol or its limits. */
export class ProtocolError extends Error {
  constructor(problem: string) {
    super(`A message from libvirt cannot be read: ${problem}.`);
  }
}

/** The connection ended before the reply came. */
export class ConnectionLost extends Error {
  constructor(
    /** What ended it. */
    readonly reason: string,
    /** Whether the request had been handed to the transport. */
    readonly sent: boolean,
  ) {
    super(`The connection to libvirt was lost: ${reason}`);
  }
}
