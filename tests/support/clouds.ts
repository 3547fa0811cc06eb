/** For tests of the cloud settings and the session, below the level of a resource. */
import { setMaxListeners } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { connector } from "../../provider/openstack";
import { scratchFolder } from "./scratch";

/** A home folder with these files, and an environment that knows no other. `~` in a value is that folder. */
export function machine(files: Record<string, string | Buffer> = {}, variables: Record<string, string> = {}) {
  const home = scratchFolder();
  for (const [path, content] of Object.entries({ "project/.keep": "", ...files })) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content);
  }
  const expanded = Object.entries(variables).map(([name, value]) => [name, value.replace(/^~/, home)]);
  const env = { HOME: home, XDG_CONFIG_DIRS: join(home, "site"), ...Object.fromEntries(expanded) };
  return { env, cwd: join(home, "project"), platform: "linux" as const };
}

export function watchedOperation(signal = new AbortController().signal) {
  setMaxListeners(0, signal);
  const [hidden, said]: unknown[][] = [[], []];
  const say = (message: string) => void said.push(message);
  return {
    signal,
    hidden,
    said,
    progress: say,
    warn: say,
    hide: (secret) => void hidden.push(...[secret].flat()),
  };
}

export async function sessionOf(inputs, operation = watchedOperation()) {
  return (await connector.connect(inputs, operation)).session;
}
