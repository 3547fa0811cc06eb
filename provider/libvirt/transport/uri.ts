/** Reads a libvirt URI as libvirt's own clients do. No message quotes it, since it may hold a password. */
import { InputError } from "../../lifecycle/errors";

const PARAMETERS = {
  unix: ["socket", "mode"],
  ssh: ["socket", "mode", "proxy", "netcat", "command", "keyfile", "known_hosts", "no_verify", "no_tty"],
  tcp: [],
  tls: ["pkipath", "no_verify"],
} as const;

const CHOICES: Partial<Record<Parameter, string[]>> = {
  mode: ["auto", "direct", "legacy"],
  proxy: ["auto", "native", "netcat"],
  no_verify: ["0", "1"],
  no_tty: ["0", "1"],
};

export type Transport = keyof typeof PARAMETERS;
type Parameter = (typeof PARAMETERS)[Transport][number];

export interface Uri {
  transport: Transport;
  daemon: "system" | "session";
  /** Empty for `unix`. */
  host: string;
  port?: number;
  user?: string;
  parameters: Partial<Record<Parameter, string>>;
}

const refuse = (problem: string) => new InputError("uri", problem);
const EXAMPLES = "Write qemu:///system, qemu:///session or qemu+ssh://user@host/system.";

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw refuse("has a % that starts no escape. Write it as %25.");
  }
}

function transportOf(url: URL): Transport {
  const [driver, transport = url.hostname ? "tls" : "unix", ...more] = url.protocol.slice(0, -1).split("+");
  if (driver !== "qemu") throw refuse(`only libvirt's qemu driver is supported. ${EXAMPLES}`);
  if (more.length === 0 && Object.hasOwn(PARAMETERS, transport)) return transport as Transport;
  throw refuse("that transport is not supported. Use qemu+ssh://, qemu+tls://, qemu+tcp:// or qemu+unix://.");
}

function parametersOf(url: URL, transport: Transport): Uri["parameters"] {
  const known: readonly Parameter[] = PARAMETERS[transport];
  // URLSearchParams would read a + in a path as a space.
  const pairs = url.search.slice(1).split("&").filter(Boolean);
  return Object.fromEntries(
    pairs.map((pair) => {
      const [key = "", ...rest] = pair.split("=").map(decoded);
      const [name, value] = [known.find((candidate) => candidate === key), rest.join("=")];
      if (!name) {
        const takes = known.length > 0 ? known.join(", ") : "none";
        throw refuse(`the parameter "${key}" is not known. A qemu+${transport} URI takes ${takes}.`);
      }
      const choices = CHOICES[name];
      if (choices && !choices.includes(value)) throw refuse(`${name} must be one of ${choices.join(", ")}.`);
      if (value === "" || value.includes("\0")) throw refuse(`the parameter ${name} needs a value.`);
      return [name, value];
    }),
  );
}

export function parseUri(text: string): Uri {
  if (!URL.canParse(text)) throw refuse(`is not a URI. ${EXAMPLES}`);
  const url = new URL(text);
  const transport = transportOf(url);
  if (url.password) throw refuse("holds a password, which no transport uses. Log in with a key or an agent.");
  const daemon = url.pathname.slice(1);
  if (daemon !== "system" && daemon !== "session")
    throw refuse(`must end in /system or /session. ${EXAMPLES}`);

  const host = decoded(url.hostname).replace(/^\[(.*)\]$/, "$1");
  const user = decoded(url.username);
  if (transport === "unix" && host)
    throw refuse("a qemu+unix URI takes no host. Use qemu+ssh:// to reach one.");
  if (transport !== "unix" && !host) throw refuse(`needs a host, as in qemu+${transport}://kvm1/system.`);
  // ssh hands both to the shell in a ProxyCommand, and reads a leading dash as an option.
  if (!/^(?!-)[\p{L}\p{N}_.:-]*$/u.test(host)) throw refuse("its host is not a name or an address.");
  if (!/^(?!-)[\p{L}\p{N}_.@-]*$/u.test(user)) throw refuse("its user is not the name of an account.");
  const port = url.port ? Number(url.port) : undefined;
  return { transport, daemon, host, port, user: user || undefined, parameters: parametersOf(url, transport) };
}

/** For messages: without the parameters. */
export function describeUri({ transport, daemon, host, port, user, parameters }: Uri): string {
  if (transport === "unix") return parameters.socket ?? `qemu:///${daemon}`;
  const address = `${host.includes(":") ? `[${host}]` : host}${port === undefined ? "" : `:${port}`}`;
  return `qemu+${transport}://${user ? `${user}@` : ""}${address}/${daemon}`;
}

/** The pieces in which our messages, and those of ssh and Node, name a URI. */
export function quotedParts(uri: Uri): (string | undefined)[] {
  const { socket, keyfile, known_hosts, pkipath } = uri.parameters;
  return [describeUri(uri), uri.host, socket, keyfile, known_hosts, pkipath];
}
