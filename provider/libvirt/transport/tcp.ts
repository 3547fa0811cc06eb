/** qemu+tcp:// and qemu+tls://. */
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { connect, isIP } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { connect as connectSecurely } from "node:tls";
import { messageOf } from "../../lifecycle/errors";
import { untilAborted } from "../../lifecycle/abort";
import type { Channel } from "../rpc/connection";
import { channelOver, untilOpen } from "./socket";
import type { Uri } from "./uri";

/** Node's message starts with the system call that failed. */
function rethrowWithAdvice(error: unknown): never {
  if (!/^(connect|getaddrinfo) /.test(messageOf(error))) throw error;
  const advice =
    "Check the address, and that libvirt listens on that port. By default it does not: use qemu+ssh://.";
  throw new Error(`${messageOf(error)}. ${advice}`, { cause: error });
}

export async function openTcp({ host, port = 16509 }: Uri, signal: AbortSignal): Promise<Channel> {
  return channelOver(
    await untilOpen(connect({ host, port, noDelay: true }), "connect", signal).catch(rethrowWithAdvice),
  );
}

/** As in libvirt, the user's own files come before the machine's, and root has none of its own. */
function certificatePaths({ parameters: { pkipath } }: Uri): Record<"ca" | "cert" | "key", string> {
  const folder = pkipath ?? join(homedir(), ".pki", "libvirt");
  const own = {
    ca: join(folder, "cacert.pem"),
    cert: join(folder, "clientcert.pem"),
    key: join(folder, "clientkey.pem"),
  };
  const has = (path: string) => pkipath !== undefined || (process.geteuid?.() !== 0 && existsSync(path));
  const hasPair = has(own.cert) && has(own.key);
  return {
    ca: has(own.ca) ? own.ca : "/etc/pki/CA/cacert.pem",
    cert: hasPair ? own.cert : "/etc/pki/libvirt/clientcert.pem",
    key: hasPair ? own.key : "/etc/pki/libvirt/private/clientkey.pem",
  };
}

function readPem(path: string): Promise<Buffer> {
  return readFile(path).catch((error: unknown) => {
    throw new Error(
      `${messageOf(error)}. Put cacert.pem, clientcert.pem and clientkey.pem in a folder, and name it in ` +
        "the URI's pkipath parameter.",
    );
  });
}

export async function openTls(uri: Uri, signal: AbortSignal): Promise<Channel> {
  const { host, port = 16514, parameters } = uri;
  const paths = certificatePaths(uri);
  const [ca, cert, key] = [await readPem(paths.ca), await readPem(paths.cert), await readPem(paths.key)];
  const socket = connectSecurely({
    ...{ host, port, ca, cert, key },
    servername: isIP(host) ? undefined : host,
    rejectUnauthorized: parameters.no_verify !== "1",
  });
  const channel = channelOver(
    await untilOpen(socket.setNoDelay(), "secureConnect", signal).catch(rethrowWithAdvice),
  );
  // The daemon sends one byte once it has accepted the client's certificate, and otherwise hangs up.
  const firstByte = new Promise<Buffer>((resolve) => socket.once("data", resolve));
  try {
    const answer = await untilAborted(Promise.race([firstByte, channel.closed]), signal);
    if (typeof answer !== "string" && answer.equals(Buffer.of(1))) return channel;
    throw new Error(`the daemon did not accept ${paths.cert}. Its log says why.`);
  } catch (error) {
    channel.destroy();
    throw error;
  }
}
