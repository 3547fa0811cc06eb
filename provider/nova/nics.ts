/** Which of a server's ports each entry of `networks` stands for. */
import { type Nic, plainAddress } from "../openstack";
import { type Aliases, means } from "./aliases";
import type { Port } from "./api";

function fits(aliases: Aliases, { network, port, fixedIp }: Nic, candidate: Port): boolean {
  if (port !== undefined) return means(aliases, port, candidate.id);
  const hasAddress =
    !fixedIp ||
    candidate.fixed_ips.some(({ ip_address }) => plainAddress(ip_address) === plainAddress(fixedIp));
  return hasAddress && means(aliases, network, candidate.network_id);
}

/** Each entry's port, if it has one. The most exact entries choose first, so that a loose one takes none of theirs. */
export function matchPorts(aliases: Aliases, nics: Nic[], ports: Port[]): (Port | undefined)[] {
  const looseness = ({ port, fixedIp }: Nic) => (port ? 0 : fixedIp ? 1 : 2);
  const matches: (Port | undefined)[] = nics.map(() => undefined);
  for (const [index, nic] of [...nics.entries()].sort(([, a], [, b]) => looseness(a) - looseness(b))) {
    matches[index] = ports.find((port) => !matches.includes(port) && fits(aliases, nic, port));
  }
  return matches;
}

/** The declared ports in the program's order, then any others. */
export function inDeclaredOrder(aliases: Aliases, nics: Nic[] = [], ports: Port[]): Port[] {
  return [...new Set([...matchPorts(aliases, nics, ports), ...ports])].filter((port) => port !== undefined);
}

/** The ports that `securityGroups` governs. As in Nova, one that the program brings keeps its own. */
export function governedPorts(aliases: Aliases, nics: Nic[] = [], ports: Port[]): Port[] {
  const made = matchPorts(aliases, nics, ports).filter((_, index) => nics[index]?.port === undefined);
  return (nics.length > 0 ? made : ports).filter(
    (port): port is Port => port !== undefined && port.port_security_enabled !== false,
  );
}

/** What to detach and attach. A port that no version of the program has declared is someone else's. */
export function planNics(aliases: Aliases, wanted: Nic[], earlier: Nic[][], ports: Port[]) {
  const kept = matchPorts(aliases, wanted, ports);
  const declared = earlier.flatMap((nics) => matchPorts(aliases, nics, ports));
  return {
    detach: ports.filter((port) => declared.includes(port) && !kept.includes(port)),
    attach: wanted.filter((_, index) => !kept[index]),
  };
}
