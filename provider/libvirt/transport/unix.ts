/** The daemons of this machine. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { hasCode } from "../../lifecycle/errors";
import { retry } from "../../lifecycle/retry";
import type { Channel } from "../rpc/connection";
import { channelOver, untilOpen } from "./socket";
import type { Uri } from "./uri";

const HOMEBREW = ["/opt/homebrew", "/usr/local"];

const DAEMONS = [
  { mode: "direct", program: "virtqemud", socket: "virtqemud-sock" },
  { mode: "legacy", program: "libvirtd", socket: "libvirt-sock" },
];

function daemonsFor({ parameters: { mode = "auto" } }: Uri) {
  return DAEMONS.filter((daemon) => mode === "auto" || mode === daemon.mode);
}

/** Root has no session daemon: libvirt gives it the system's. */
const wantsSession = (uri: Uri): boolean => uri.daemon === "session" && process.geteuid?.() !== 0;

function socketFolders(uri: Uri): string[] {
  if (wantsSession(uri)) {
    const { XDG_RUNTIME_DIR, XDG_CACHE_HOME } = process.env;
    return [join(XDG_RUNTIME_DIR || XDG_CACHE_HOME || join(homedir(), ".cache"), "libvirt")];
  }
  return process.platform === "darwin" ? HOMEBREW.map((root) => `${root}/var/run/libvirt`) : ["/run/libvirt"];
}

function socketPaths(uri: Uri): string[] {
  if (uri.parameters.socket !== undefined) return [uri.parameters.socket];
  return socketFolders(uri).flatMap((folder) => daemonsFor(uri).map(({ socket }) => join(folder, socket)));
}

async function firstListening(paths: string[], signal: AbortSignal): Promise<Socket | undefined> {
  for (const path of paths) {
    try {
      return await untilOpen(connect(path), "connect", signal);
    } catch (error) {
      if (hasCode(error, "EACCES")) {
        throw new Error(`this user may not open ${path}. Add it to the libvirt group and log in again.`);
      }
      if (!hasCode(error, "ENOENT") && !hasCode(error, "ECONNREFUSED")) throw error;
    }
  }
  return undefined;
}

/** A session daemon is started by its first client, and ends by itself when idle. */
async function startSessionDaemon(uri: Uri, signal: AbortSignal): Promise<Socket | undefined> {
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter),
    "/usr/sbin",
    ...HOMEBREW.map((root) => `${root}/sbin`),
  ];
  const program = daemonsFor(uri)
    .flatMap((daemon) => folders.filter(Boolean).map((folder) => join(folder, daemon.program)))
    .find((path) => existsSync(path));
  if (!program) return undefined;
  const daemon = spawn(program, ["--timeout=120"], { detached: true, stdio: "ignore", cwd: "/" });
  await once(daemon, "spawn");
  daemon.unref();
  const notListening = new Error(`${program} ended while starting. Run it in a terminal to see why.`);
  // It also ends at once when another client has just started one, whose socket is then about to appear.
  let attemptsAfterExit = 20;
  const mayYetListen = () => (daemon.exitCode ?? daemon.signalCode) === null || --attemptsAfterExit > 0;
  return retry(async () => (await firstListening(socketPaths(uri), signal)) ?? Promise.reject(notListening), {
    signal,
    attempts: Infinity,
    maxPauseMs: 50,
    retryIf: (error) => error === notListening && mayYetListen(),
  });
}

export async function openUnix(uri: Uri, signal: AbortSignal): Promise<Channel> {
  const paths = socketPaths(uri);
  let socket = await firstListening(paths, signal);
  if (wantsSession(uri) && uri.parameters.socket === undefined)
    socket ??= await startSessionDaemon(uri, signal);
  if (socket) return channelOver(socket);
  throw new Error(
    `nothing listens on ${paths.join(" or ")}. Install and start libvirt, or set uri to another host.`,
  );
}
