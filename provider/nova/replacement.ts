/** When a server is replaced, what goes with it, and whether its successor or its new flavor can be had. */
import type { Context, Existing, PlannedChange, InputChanges } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Session } from "../openstack";
import { means, spellings } from "./aliases";
import { requireAddressOutlives } from "../openstack/floating-ip";
import { findFlavor, resolveFlavor } from "./references";
import type { Inputs, Outputs } from "./schema";
import { validate } from "./validate";

/** Other words for what the server has already must not cost it its disk. */
export function compare(
  { inputs: olds, outputs }: Existing<Inputs, Outputs>,
  inputs: Inputs,
  changes: InputChanges<Inputs>,
) {
  const { imageId, __aliases = {} } = outputs;
  if (changes.get("image") && imageId && means(__aliases, inputs.image, imageId))
    changes.set("image", "state");
  if (changes.get("configDrive") && !olds.configDrive === !inputs.configDrive)
    changes.set("configDrive", "state");
}

export function claims(
  { networks = [], volumes = [], floatingIp }: Inputs,
  outputs: Partial<Outputs>,
): string[] {
  const spelled = (kind: string, reference: string | undefined) =>
    reference === undefined
      ? []
      : spellings(outputs.__aliases ?? {}, reference).map((one) => `${kind} ${one}`);
  const fixedIps = [
    ...networks.map(({ fixedIp }) => fixedIp),
    ...(outputs.privateIps ?? []),
    ...(outputs.publicIps ?? []),
  ];
  return [
    ...networks.flatMap(({ port }) => spelled("port", port)),
    ...volumes.flatMap((volume) => spelled("volume", volume)),
    ...[...fixedIps, floatingIp?.address].flatMap((address) => (address ? [`address ${address}`] : [])),
  ];
}

export function losses({ name, outputs: { __storage } }: Existing<Inputs, Outputs>): string[] {
  const { rootDisk = true, volumeIds = [] } = __storage ?? {};
  return [...(rootDisk ? [`the root disk of ${name}`] : []), ...volumeIds.map((id) => `the volume ${id}`)];
}

export async function review(
  context: Context<Session>,
  change: PlannedChange<Inputs, Outputs>,
): Promise<void> {
  const { session } = context;
  const { existing, inputs, changed, replacing, deleteFirst } = change;
  if (deleteFirst) {
    await validate(context, inputs, new Set());
    await requireAddressOutlives(session, { noun: "server", id: existing.id }, inputs.floatingIp?.address);
  }
  const { flavorId, __storage } = existing.outputs;
  if (replacing || !changed.has("flavor") || inputs.flavor === undefined || flavorId === undefined) return;
  const [from, to] = await Promise.all([
    findFlavor(session, flavorId),
    resolveFlavor(session, inputs.flavor),
  ]);
  if (from && __storage?.rootDisk && to.disk < from.disk) {
    throw new InputError(
      "flavor",
      `its disk of ${to.disk} GiB is smaller than the server's ${from.disk}, and disks only grow. Choose another ` +
        'flavor, or set the resource option replaceOnChanges: ["flavor"] to get a new server.',
    );
  }
  if (to.id !== flavorId) context.warn("Changing the flavor restarts the server.");
}
