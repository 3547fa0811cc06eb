/** What a cluster needs to know of its nodes from the stack's state. */
import * as pulumi from "@pulumi/pulumi";
import type { ROLLOUT_STOPPED } from "../../provider/libvirt/domain/rollout";
import type { StoredState } from "../../provider/lifecycle/state";
import { TYPE_PREFIX } from "../core/meta";
import { valueWithUnknowns } from "../core/pulumi-internals";
import type { Stored } from "../core/stored-outputs";
import { hostGroup, type Inventory } from "./cluster-inventory";
import type { PlannedNode } from "./cluster-nodes";
import type { LibvirtDomainArgs } from "./domain";

const STOPPED: typeof ROLLOUT_STOPPED = "The rollout has stopped";

export const vmResourceName = (cluster: string, key: string): string => `${cluster}-${key}`;
export const volumeResourceName = (cluster: string, key: string, disk: string): string =>
  `${cluster}-${key}.${disk}`;

export interface NodeState {
  /** Absent if the VM is not in state. */
  inputs?: pulumi.Unwrap<LibvirtDomainArgs>;
  /** Absent too if state's URI is that of none of the hosts. */
  host?: string;
  /** Its last create or update failed, so it may be down. */
  hasFailed: boolean;
  /** The hosts through which its persistent disks were made, by the disks' names. */
  volumes: Map<string, string | undefined>;
}

const valueOf = (input: pulumi.Input<unknown>) => valueWithUnknowns(pulumi.output(input));

type Outputs = pulumi.Unwrap<LibvirtDomainArgs> & { __state?: StoredState };

export async function nodeStates(
  cluster: { name: string; resource: pulumi.Resource; hosts: Record<string, pulumi.Input<string>> },
  nodes: PlannedNode[],
  stored: Stored,
): Promise<NodeState[]> {
  const names = Object.keys(cluster.hosts);
  const uris = await Promise.all(Object.values(cluster.hosts).map(valueOf));
  const inventory = stored[String(await valueOf(cluster.resource.urn))]?.outputs.inventory as
    Inventory | undefined;
  const hostAt = (uri: string | undefined) => (uri === undefined ? undefined : names[uris.indexOf(uri)]);
  // State in format 1 has the inputs only in `__state`.
  const inputsIn = (outputs?: Outputs): Outputs | undefined =>
    outputs && { ...outputs.__state?.inputs, ...outputs };
  async function find(className: string, name: string) {
    const urn = await valueOf(pulumi.createUrn(name, TYPE_PREFIX + className, cluster.resource));
    return inputsIn(stored[String(urn)]?.outputs);
  }
  // With an alias, state still has the VM under another URN.
  const findByName = (name: unknown) =>
    Object.values(stored)
      .filter((one) => one?.type === `${TYPE_PREFIX}LibvirtDomain` && one.outputs.name === name)
      .map((one) => inputsIn(one?.outputs))
      .find((inputs) => hostAt(inputs?.uri) !== undefined);

  async function stateOf({ key, args, persistentDisks }: PlannedNode): Promise<NodeState> {
    const inputs =
      (await find("LibvirtDomain", vmResourceName(cluster.name, key))) ??
      findByName(await valueOf(args.name));
    // The inventory knows the host by its name, which stays when the way to reach it changes.
    const isListedOn = (host: string) => inventory?.all.children[hostGroup(host)]?.hosts[inputs?.name ?? ""];
    const host = inputs && (hostAt(inputs.uri) ?? names.find(isListedOn));
    const volumes: NodeState["volumes"] = new Map();
    for (const { name = "" } of [...persistentDisks, ...(inputs?.disks ?? [])]) {
      const volume = await find("LibvirtVolume", volumeResourceName(cluster.name, key, name));
      if (volume) volumes.set(name, hostAt(volume.uri));
    }
    const failure = inputs?.__state?.failure;
    return { inputs, host, volumes, hasFailed: failure !== undefined && !failure.startsWith(STOPPED) };
  }
  return Promise.all(nodes.map(stateOf));
}
