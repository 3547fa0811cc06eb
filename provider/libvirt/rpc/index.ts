/** libvirt's RPC protocol: what is needed to declare procedures and to tell its errors apart. */
export type { Chunk } from "./connection";
export { type ErrorKind, ignoring, isLibvirtError, LibvirtError } from "./errors";
export { Program } from "./framing";
export * from "./procedure";
export * as xdr from "./xdr";
