import type { Setting } from "./setting";

/** The name that a minion looks up when it is told of no master. */
export const DEFAULT_MASTER = "salt";

/** One name, or a list where there are several. */
export function mastersOf(hosts: Setting[]): string | string[] {
  const names = hosts.map((host) => host.text());
  return names.length > 1 ? names : (names[0] ?? DEFAULT_MASTER);
}
