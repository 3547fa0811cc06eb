/** qemu+ssh:// through the system's ssh, so that its configuration, agent and host key checks apply. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { promisify } from "node:util";
import { quote } from "shlex";
import { hasCode } from "../../lifecycle/errors";
import type { Channel } from "../rpc/connection";
import type { Uri } from "./uri";

const MAX_STDERR_LENGTH = 2000;

/** What runs on the host to join ssh to the daemon's socket. */
function relayScript({ daemon, parameters }: Uri): string {
  const { socket, mode = "auto", netcat = "nc", proxy = "auto" } = parameters;
  const helper = `exec virt-ssh-helper qemu:///${daemon}`;
  const folder = daemon === "system" ? "/var/run" : '"${XDG_RUNTIME_DIR:-$HOME/.cache}"';
  const name = mode === "direct" ? "virtqemud-sock" : "libvirt-sock";
  const path = socket === undefined ? `${folder}/libvirt/${name}` : quote(socket);
  // Without -q, Debian's netcat outlives the connection; others do not know the option.
  const quit = `$(${quote(netcat)} -q 2>&1 | grep -q "requires an argument" && echo -q0)`;
  const viaNetcat = `exec ${quote(netcat)} ${quit} -U ${path}`;
  if (proxy === "native") return helper;
  // The helper chooses the socket itself.
  if (proxy === "netcat" || socket !== undefined || mode !== "auto" || parameters.netcat) return viaNetcat;
  return `if command -v virt-ssh-helper >/dev/null; then ${helper}; else ${viaNetcat}; fi`;
}

function loginArguments({ host, port, user, parameters }: Uri): string[] {
  const { keyfile, known_hosts, no_verify } = parameters;
  const options = [
    // Pulumi owns the terminal, so a prompt would only hang.
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    ...(known_hosts === undefined ? [] : [`UserKnownHostsFile=${JSON.stringify(known_hosts)}`]),
    ...(no_verify === "1" ? ["StrictHostKeyChecking=no"] : []),
  ];
  return [
    ...["-T", "-e", "none", ...options.flatMap((option) => ["-o", option])],
    ...(port === undefined ? [] : ["-p", String(port)]),
    ...(user === undefined ? [] : ["-l", user]),
    ...(keyfile === undefined ? [] : ["-i", keyfile]),
    ...["--", host],
  ];
}

const programOf = (uri: Uri): string => uri.parameters.command ?? "ssh";

/** The account that ssh logs in to, which its configuration may choose. */
export async function sshUser(uri: Uri, signal: AbortSignal): Promise<string> {
  if (uri.user !== undefined) return uri.user;
  const { stdout } = await promisify(execFile)(programOf(uri), ["-G", ...loginArguments(uri)], {
    signal,
  });
  const user = /^user (.+)$/m.exec(stdout)?.[1];
  if (user === undefined) throw new Error("`ssh -G` did not name the user. Put it in the URI: user@host.");
  return user;
}

/** ssh keeps this status for its own failures. Any other is that of what it ran on the host. */
const SSH_FAILED = 255;

function adviceFor({ host, port, user }: Uri, status: number | null): string {
  if (status !== SSH_FAILED) {
    return "Check that libvirt runs on the host, that the account may use it, and that virt-ssh-helper or nc is installed.";
  }
  const login = `ssh ${port === undefined ? "" : `-p ${port} `}${user === undefined ? "" : `${user}@`}${host}`;
  return `Make \`${login}\` log in without a prompt: check the address, accept the host's key, and use a key or an agent.`;
}

export async function openSsh(uri: Uri): Promise<Channel> {
  const program = programOf(uri);
  const ssh = spawn(program, [...loginArguments(uri), `sh -c ${quote(relayScript(uri))}`]);
  await once(ssh, "spawn").catch((error: unknown) => {
    if (!hasCode(error, "ENOENT")) throw error;
    throw new Error(
      `qemu+ssh:// needs the program ${program}, which was not found. Install OpenSSH's client.`,
    );
  });
  let stderr = "";
  ssh.stderr
    .setEncoding("utf8")
    .on("data", (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR_LENGTH)));
  // A write to an ssh that has ended fails too, but its stderr says more.
  ssh.stdin.on("error", () => undefined);
  const pipes = [ssh.stdin, ssh.stdout, ssh.stderr] as Socket[];
  return {
    input: ssh.stdout,
    output: ssh.stdin,
    closed: new Promise((resolve) => {
      const report = () => {
        const detail = stderr.trim().replace(/\s*\n\s*/g, " ");
        const ending = `ssh ended with ${ssh.signalCode ?? `status ${ssh.exitCode}`}${detail && `: ${detail}`}`;
        const neverAnswered = ssh.exitCode !== null && (ssh.stdout as Socket).bytesRead === 0;
        resolve(neverAnswered ? `${ending.replace(/\.$/, "")}. ${adviceFor(uri, ssh.exitCode)}` : ending);
      };
      // A shared connection's master process inherits the pipes, and may keep them open for hours.
      ssh.on("close", report).on("exit", () => setTimeout(report, 500).unref());
    }),
    setRef(ref) {
      for (const handle of [ssh, ...pipes]) handle[ref ? "ref" : "unref"]();
    },
    destroy() {
      ssh.kill();
      for (const pipe of pipes) pipe.destroy();
    },
  };
}
