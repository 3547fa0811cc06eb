/** Chooses each node's host. A node moves only off a drained host, or back to the one that it is pinned to. */
import { refuse } from "./cluster-checks";
import type { PlannedNode } from "./cluster-nodes";
import type { NodeState } from "./cluster-state";

export interface Placement {
  /** Absent in a cluster with no `hosts`. */
  host?: string;
  /** A node that has been drained once keeps this, so that it can go back after `drain` has been taken out. */
  migrates: boolean;
}

/** Nothing if the node needs a new host. */
function presentOrPinnedHost(node: PlannedNode, state: NodeState, drain: string[]): string | undefined {
  // A VM can only be imported where it is.
  if (!state.inputs && node.opts.importIfExists !== undefined) return node.host;
  if (state.inputs && state.host === undefined && node.host === undefined) {
    refuse(
      `nodes.${node.key}`,
      "is on a host that is no longer in hosts. Put that back and drain it first, or give the node a host.",
    );
  }
  const present = state.inputs ? [state.host] : state.volumes.values();
  return [node.host, ...present].find((host) => host !== undefined && !drain.includes(host));
}

export function place(
  nodes: PlannedNode[],
  states: NodeState[],
  hosts: string[],
  drain: string[],
): Placement[] {
  const pairs = nodes.map((node, index) => [node, states[index] as NodeState] as const);
  const chosen = pairs.map(([node, state]) =>
    hosts.length > 0 ? presentOrPinnedHost(node, state, drain) : undefined,
  );
  const load = (host: string) => chosen.filter((one) => one === host).length;
  const open = hosts.filter((host) => !drain.includes(host));
  return pairs.map(([node, state], index) => ({
    host: (chosen[index] ??= open.toSorted((a, b) => load(a) - load(b))[0]),
    migrates:
      state.inputs?.onHostChange === "migrate" ||
      drain.some((host) => [node.host, state.host].includes(host)),
  }));
}
