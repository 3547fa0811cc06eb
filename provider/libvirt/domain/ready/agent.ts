/** Reads files in a guest through QEMU's guest agent, which needs no login. */
import { domainRef, LibvirtError, procedures, Program, repeatable, xdr } from "../../rpc";
import type { Vm } from "../api";

const { int, optional, string, uint } = xdr;

/** From libvirt's `qemu_protocol.x`. */
const calls = procedures("domain", {
  agentCommand: {
    ...repeatable(
      3,
      { domain: domainRef, command: string, seconds: int, flags: uint },
      { reply: optional(string) },
    ),
    program: Program.qemu,
  },
});

const TIMEOUT_SECONDS = 10;
const MAX_BYTES = 64 * 1024;

async function ask<T>(vm: Vm, execute: string, args: object): Promise<T> {
  const command = JSON.stringify({ execute, arguments: args });
  const { reply = "{}" } = await vm.call(calls.agentCommand, { command, seconds: TIMEOUT_SECONDS, flags: 0 });
  return (JSON.parse(reply) as { return: T }).return;
}

/**
 * The last 64 KiB of a file, or nothing if it does not exist.
 * @throws LibvirtError if the agent is silent, or may not read files, as on Red Hat's family.
 */
export async function readGuestFile(vm: Vm, path: string): Promise<string | undefined> {
  const handle = await ask<number>(vm, "guest-file-open", { path }).catch((error: unknown) => {
    if (error instanceof LibvirtError && error.reason.includes("No such file")) return undefined;
    throw error;
  });
  if (handle === undefined) return undefined;
  try {
    const seek = (offset: number, whence: string) =>
      ask<{ position: number }>(vm, "guest-file-seek", { handle, offset, whence });
    const start = Math.max(0, (await seek(0, "end")).position - MAX_BYTES);
    await seek(start, "set");
    const data = await ask<{ "buf-b64": string }>(vm, "guest-file-read", { handle, count: MAX_BYTES });
    const text = Buffer.from(data["buf-b64"], "base64").toString();
    return start > 0 ? text.slice(text.indexOf("\n") + 1) : text;
  } finally {
    await ask(vm, "guest-file-close", { handle });
  }
}
