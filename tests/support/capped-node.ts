import { execFile, WITH_TYPESCRIPT } from "./child-process";

/** Runs `script` with a small heap, in a process whose `maxRSS` is its own, and returns what it prints. */
export async function runCapped(script: string, heapMiB: number, env = process.env) {
  const node = [process.execPath, `--max-old-space-size=${heapMiB}`, WITH_TYPESCRIPT, "-e", script];
  // On Linux a process's peak starts at its parent's size, so a small shell stands between.
  return (await execFile("sh", ["-c", '"$@"; exit $?', "sh", ...node], { env })).stdout;
}
