/** Puts the program in a folder, and its secrets in a stack's configuration. Neither overwrites anything. */
import { execFile } from "node:child_process";
import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { ConfigEntry } from "./program";

export function refuseToOverwrite(folder: string, paths: string[]): void {
  const present = paths
    .map((path) => join(folder, path))
    .filter((path) => lstatSync(path, { throwIfNoEntry: false }));
  if (present.length === 0) return;
  throw new Error(
    `--out: ${present.join(", ")} would be overwritten. Move that away, or name another folder.`,
  );
}

export function writeFiles(folder: string, files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { flag: "wx" });
  }
}

/** @param project The folder of the stack's Pulumi.yaml. */
export async function storeSecrets(entries: ConfigEntry[], stack: string, project = "."): Promise<void> {
  async function pulumiConfig(words: string[], input = ""): Promise<string> {
    const options = [`--stack=${stack}`, `--cwd=${project}`, "--non-interactive"];
    const running = promisify(execFile)("pulumi", ["config", ...options, ...words]);
    // Pulumi may end without reading, and its exit code then tells why.
    running.child.stdin?.on("error", () => undefined).end(input);
    const { stdout } = await running.catch((cause: Error & { stderr?: string }) => {
      throw new Error(`--stack: \`pulumi config\` failed: ${cause.stderr?.trim() || cause.message}`, {
        cause,
      });
    });
    return stdout;
  }

  const present = Object.keys(JSON.parse(await pulumiConfig(["--json"])) as object);
  const taken = entries.filter(({ key }) => present.some((other) => other.endsWith(`:${key}`)));
  if (taken.length > 0) {
    const keys = taken.map(({ key }) => key).join(", ");
    throw new Error(
      `--stack: ${stack} already has ${keys}. Remove that with \`pulumi config rm\`, or leave --stack out.`,
    );
  }
  // On standard input no other process sees a value. Pulumi takes one line ending off it.
  for (const { key, value } of entries) await pulumiConfig(["set", "--secret", key], `${value}\n`);
}
