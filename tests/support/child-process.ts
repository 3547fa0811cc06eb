/** Node's ways to run a program to its end, each with a deadline. Tests use these in place of Node's own. */
import * as node from "node:child_process";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { DEADLINE_SECONDS, untilEvent, within } from "./wait";

const LIMITS = { timeout: DEADLINE_SECONDS * 1000, killSignal: "SIGKILL", maxBuffer: 1 << 26 } as const;

/** The option with which Node can require the project's TypeScript. */
export const WITH_TYPESCRIPT = `--require=${require.resolve("./typescript.js")}`;

const named = (command: string[]) => `\`${command.join(" ").slice(0, 300)}\``;

function explained(error, command: string[]) {
  if (!error.killed && error.code !== "ETIMEDOUT") return error;
  return new Error(`Gave up waiting until ${named(command)} ends`, { cause: error });
}

export function execFile(program: string, args: string[] = [], options = {}) {
  return promisify(node.execFile)(program, args, { ...LIMITS, ...options }).catch((error) => {
    throw explained(error, [program, ...args]);
  });
}

export function execFileSync(program: string, args: string[] = [], options = {}) {
  try {
    return node.execFileSync(program, args, { ...LIMITS, ...options });
  } catch (error) {
    throw explained(error, [program, ...args]);
  }
}

export function spawnSync(program: string, args: string[] = [], options = {}) {
  const result = node.spawnSync(program, args, { ...LIMITS, ...options });
  if (result.error) throw explained(result.error, [program, ...args]);
  return result;
}

/** What a program prints, trimmed. It must succeed. */
export async function run(program: string, ...args: string[]) {
  return (await execFile(program, args)).stdout.trim();
}

/** How a spawned process ends, even if it already has. It is killed if it outlasts the deadline. */
export async function exitOf(child: node.ChildProcess, seconds?: number) {
  try {
    if (child.exitCode === null && child.signalCode === null) {
      await untilEvent(`${named(child.spawnargs)} ends`, child, "exit", seconds);
    }
    return { status: child.exitCode, signal: child.signalCode };
  } finally {
    child.kill("SIGKILL");
  }
}

/** The same, with all that it prints. */
export async function outputOf(child: node.ChildProcessWithoutNullStreams, seconds?: number) {
  const printing = Promise.all([text(child.stdout), text(child.stderr)]);
  const exit = await exitOf(child, seconds);
  const [stdout, stderr] = await within(`${named(child.spawnargs)} closes its output`, printing);
  return { ...exit, stdout, stderr };
}
