/** The most memory that Pulumi's dynamic provider host has held, as the kernel saw it. */
import { readdirSync, readFileSync } from "node:fs";

const LOOK_EVERY_MS = 50;

/** A process may end at any moment. */
function unlessGone<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

const about = (pid: string, file: string) =>
  unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "utf8"), "");

function descendantsOf(pid: string): string[] {
  const threads = unlessGone(() => readdirSync(`/proc/${pid}/task`), []);
  const children = threads.flatMap((thread) => about(pid, `task/${thread}/children`).match(/\d+/g) ?? []);
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

/** The host's launcher and its short search for the script match too, and are far smaller. */
function peakMiBNow(): number {
  const hosts = descendantsOf("self").filter((pid) => about(pid, "cmdline").includes("cmd/dynamic-provider"));
  return Math.max(
    0,
    ...hosts.map((pid) => Number(/VmHWM:\s*(\d+)/.exec(about(pid, "status"))?.[1] ?? 0) / 1024),
  );
}

export async function withPeakMiB<T>(work: () => Promise<T>): Promise<T & { peakMiB: number }> {
  let peakMiB = 0;
  const timer = setInterval(() => (peakMiB = Math.max(peakMiB, peakMiBNow())), LOOK_EVERY_MS);
  const result = await work().finally(() => clearInterval(timer));
  if (peakMiB === 0) throw new Error("The provider's process was never seen.");
  return { ...result, peakMiB };
}
