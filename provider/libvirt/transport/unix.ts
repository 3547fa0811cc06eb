/** The daemons of this machine. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "../../lifecycle/errors";
import type { Channel } from "../rpc/connection";
import { channelOver, reached } from "./socket";
import type { Route } from "./uri";

const HOMEBREW = ["/opt/homebrew", "/usr/local"];

const DAEMONS = [
  { mode: "direct", program: "virtqemud", socket: "virtqemud-sock" },
  { mode: "legacy", program: "libvirtd", socket: "libvirt-sock" },
];

function daemonsFor({ parameters: { mode = "auto" } }: Route) {
  return DAEMONS.filter((daemon) => mode === "auto" || mode === daemon.mode);
}

/** Root has no session daemon: libvirt gives it the system's. */
const wantsSession = (route: Route): boolean => route.daemon === "session" && process.geteuid?.() !== 0;

function socketFolders(route: Route): string[] {
  if (wantsSession(route)) {
    const { XDG_RUNTIME_DIR, XDG_CACHE_HOME } = process.env;
    return [join(XDG_RUNTIME_DIR || XDG_CACHE_HOME || join(homedir(), ".cache"), "libvirt")];
  }
  return process.platform === "darwin" ? HOMEBREW.map((root) => `${root}/var/run/libvirt`) : ["/run/libvirt"];
}

function socketPaths(route: Route): string[] {
  if (route.parameters.socket !== undefined) return [route.parameters.socket];
  return socketFolders(route).flatMap((folder) =>
    daemonsFor(route).map(({ socket }) => join(folder, socket)),
  );
}

async function firstListening(paths: string[], signal: AbortSignal): Promise<Socket | undefined> {
  for (const path of paths) {
    try {
      return await reached(connect(path), "connect", signal);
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
async function startSessionDaemon(route: Route, signal: AbortSignal): Promise<Socket | undefined> {
  const folders = [
    ...(process.env.PATH ?? "").split(delimiter),
    "/usr/sbin",
    ...HOMEBREW.map((root) => `${root}/sbin`),
  ];
  const program = daemonsFor(route)
    .flatMap((daemon) => folders.filter(Boolean).map((folder) => join(folder, daemon.program)))
    .find((path) => existsSync(path));
  if (!program) return undefined;
  const daemon = spawn(program, ["--timeout=120"], { detached: true, stdio: "ignore", cwd: "/" });
  await once(daemon, "spawn");
  daemon.unref();
  // It also ends at once when another client has just started one, whose socket is then about to appear.
  for (let triesAfterItsEnd = 20; triesAfterItsEnd > 0;) {
    await sleep(50, undefined, { signal });
    const socket = await firstListening(socketPaths(route), signal);
    if (socket) return socket;
    if (daemon.exitCode !== null || daemon.signalCode !== null) triesAfterItsEnd--;
  }
  throw new Error(`${program} ended while starting. Run it in a terminal to see why.`);
}

export async function openUnix(route: Route, signal: AbortSignal): Promise<Channel> {
  const paths = socketPaths(route);
  let socket = await firstListening(paths, signal);
  if (wantsSession(route) && route.parameters.socket === undefined)
    socket ??= await startSessionDaemon(route, signal);
  if (socket) return channelOver(socket);
  throw new Error(
    `nothing listens on ${paths.join(" or ")}. Install and start libvirt, or set uri to another host.`,
  );
}
