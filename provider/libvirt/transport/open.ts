/** Opens and authenticates a connection, and finds out which host it reached. */
import { userInfo } from "node:os";
import type { Location } from "../../lifecycle/definition";
import { messageOf } from "../../lifecycle/errors";
import { action, procedures, repeatable, xdr } from "../rpc";
import { Connection } from "../rpc/connection";
import { ConnectionLost } from "../rpc/errors";
import { parseXml, textAt, type XmlElement } from "../xml";
import { openSsh, sshUser } from "./ssh";
import { openTcp, openTls } from "./tcp";
import { openUnix } from "./unix";
import { describeUri, type Uri } from "./uri";

const { array, bool, int, optional, string, uint } = xdr;

export const daemonCalls = procedures("connection", {
  open: action(1, { uri: optional(string), flags: uint }),
  capabilities: repeatable(7, {}, { xml: string }),
  hostname: repeatable(59, {}, { hostname: string }),
  supports: repeatable(60, { feature: int }, { supported: bool }),
  loginMethods: repeatable(66, {}, { methods: array(int) }),
  loginByPolkit: action(70, {}),
});

const [NO_LOGIN, POLKIT] = [0, 2];
const KEEP_ALIVE_FEATURE = 10;
/** A daemon's first reply can wait on its probing every emulator. */
const TIMEOUT_SECONDS = 120;

const CHANNELS = { unix: openUnix, ssh: openSsh, tcp: openTcp, tls: openTls };

export class UnreachableError extends Error {}

export interface HostConnection {
  connection: Connection;
  location: Location;
  capabilities: XmlElement;
}

async function logIn(connection: Connection, signal: AbortSignal): Promise<void> {
  const { methods } = await connection.call(daemonCalls.loginMethods, {}, signal);
  if (methods.length === 0 || methods.includes(NO_LOGIN)) return;
  if (!methods.includes(POLKIT)) {
    throw new Error(
      "the daemon asks for SASL, which is not supported. Use qemu+ssh://, or qemu+tls:// without SASL.",
    );
  }
  await connection.call(daemonCalls.loginByPolkit, {}, signal);
}

/** Whose session daemon the URI reaches, if it reaches one. Root's "session" is the system daemon. */
async function sessionUser(uri: Uri, signal: AbortSignal): Promise<string | undefined> {
  if (uri.daemon === "system") return undefined;
  const user = uri.transport === "ssh" ? await sshUser(uri, signal) : (uri.user ?? userInfo().username);
  return user === "root" ? undefined : user;
}

/** A session daemon may not read the machine's UUID, and makes up a new one each time that it starts. */
function locationOf(capabilities: XmlElement, hostname: string, user: string | undefined): Location {
  if (user !== undefined) {
    return {
      key: { session: `${user}@${hostname}` },
      label: `the libvirt session of ${user} on ${hostname}`,
    };
  }
  const uuid = textAt(capabilities, "host/uuid");
  if (uuid === undefined)
    throw new Error("the daemon reports no host UUID. Set host_uuid in its configuration.");
  return { key: { host: uuid }, label: `the libvirt host ${hostname} (UUID ${uuid})` };
}

/** Many operations may wait for this one attempt, so it follows none of their deadlines. */
export async function openConnection(uri: Uri): Promise<HostConnection> {
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  let connection: Connection | undefined;
  try {
    connection = new Connection(await CHANNELS[uri.transport](uri, signal));
    await logIn(connection, signal);
    // Asking is what makes the daemon ping us, and so notice a client that has died.
    await connection.call(daemonCalls.supports, { feature: KEEP_ALIVE_FEATURE }, signal);
    await connection.call(daemonCalls.open, { uri: `qemu:///${uri.daemon}`, flags: 0 }, signal);
    const [{ xml }, { hostname }, user] = await Promise.all([
      connection.call(daemonCalls.capabilities, {}, signal),
      connection.call(daemonCalls.hostname, {}, signal),
      sessionUser(uri, signal),
    ]);
    const capabilities = parseXml(xml);
    return { connection, capabilities, location: locationOf(capabilities, hostname, user) };
  } catch (cause) {
    connection?.close("it could not be opened");
    const failure = cause instanceof ConnectionLost ? cause.reason : messageOf(cause);
    const reason = signal.aborted
      ? `no answer came in ${TIMEOUT_SECONDS} s. Check the address, and any firewall on the way.`
      : failure;
    throw new UnreachableError(`Cannot connect to libvirt at ${describeUri(uri)}: ${reason}`, { cause });
  }
}
