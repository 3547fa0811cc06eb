/** What a stack's commands leave where someone without the passphrase could read it. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { CliStack } from "../../support/cli";
import { scratchFolder } from "../../support/scratch";

/** The name and content of each file, at any depth. Links are not followed. */
export function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return filesIn(path);
    if (!entry.isFile()) return [path];
    const bytes = readFileSync(path);
    return [`${path}\n${(path.endsWith(".gz") ? gunzipSync(bytes) : bytes).toString("latin1")}`];
  });
}

function commandLinesFrom(pid: string): string[] {
  try {
    const threads = readdirSync(`/proc/${pid}/task`);
    const children = threads.flatMap(
      (thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [],
    );
    return [readFileSync(`/proc/${pid}/cmdline`, "utf8"), ...children.flatMap(commandLinesFrom)];
  } catch {
    // It ended meanwhile.
    return [];
  }
}

/**
 * Collects the arguments of the stack's commands and their descendants. Looking now and then would miss a
 * short-lived program, so each Node process also reports what it starts.
 */
export function watchArguments(stack: CliStack) {
  const folder = scratchFolder();
  const [reporter, report] = [join(folder, "reporter.js"), join(folder, "report")];
  writeFileSync(report, "");
  writeFileSync(
    reporter,
    `require("node:diagnostics_channel").subscribe("child_process", ({ process: child }) =>
      process.nextTick(() => require("node:fs").appendFileSync(${JSON.stringify(report)}, child.spawnargs + "\\n")));`,
  );
  stack.env.NODE_OPTIONS = `--require=${reporter}`;
  const seen = new Set<string>();
  stack.onStart = (command) => {
    const look = () => commandLinesFrom(String(command.pid)).forEach((line) => seen.add(line));
    const timer = setInterval(look, 200);
    command.once("exit", () => clearInterval(timer));
  };
  return () => [...seen, readFileSync(report, "utf8")].join("\n");
}
