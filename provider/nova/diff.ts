import type { Context, Diff } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Session } from "../openstack";
import { requireAddressOutlives } from "../openstack/floating-ip";
import { findFlavor } from "./api";
import { check } from "./check";
import type { Inputs, Outputs } from "./fields";
import { refersTo } from "./names";
import { resolveFlavor } from "./references";

async function checkResize(
  context: Context<Session>,
  { flavorId, __storage }: Partial<Outputs>,
  flavor?: string,
) {
  if (flavor === undefined || flavorId === undefined) return;
  const { session } = context;
  const [from, to] = await Promise.all([findFlavor(session, flavorId), resolveFlavor(session, flavor)]);
  if (from && __storage?.rootDisk && to.disk < from.disk) {
    throw new InputError(
      "flavor",
      `its disk of ${to.disk} GiB is smaller than the server's ${from.disk}, and disks only grow. Choose another ` +
        'flavor, or set the resource option replaceOnChanges: ["flavor"] to get a new server.',
    );
  }
  if (to.id !== flavorId) context.warn("Changing the flavor restarts the server.");
}

export const diff: Diff<Inputs, Outputs, Session> = {
  /** Another way to write what the server has already must not cost it its disk. */
  inputs({ inputs: olds, outputs: { imageId, __aliases: names = {} } }, inputs, changes) {
    if (changes.get("image") && imageId && refersTo(names, inputs.image, imageId))
      changes.set("image", "state");
    if (changes.get("configDrive") && !olds.configDrive === !inputs.configDrive)
      changes.set("configDrive", "state");
  },

  async withService(context, { existing, inputs, changed, replacing, deleteFirst }) {
    if (deleteFirst) {
      await check.withService(context, { known: inputs, unknown: new Set(), given: inputs });
      await requireAddressOutlives(
        context.session,
        { noun: "server", id: existing.id },
        inputs.floatingIp?.address,
      );
    }
    if (!replacing && changed.has("flavor")) await checkResize(context, existing.outputs, inputs.flavor);
  },

  uniqueValues({ networks = [], volumes = [], floatingIp }, outputs) {
    const { __aliases: names = {}, privateIps = [], publicIps = [] } = outputs;
    const byIdAndName = (kind: string, reference: string) => {
      const known = Object.entries(names).filter(([id]) => refersTo(names, reference, id));
      return [reference, ...known.flat(2)].map((one) => `${kind} ${one}`);
    };
    const addresses = [
      ...networks.map(({ fixedIp }) => fixedIp),
      ...privateIps,
      ...publicIps,
      floatingIp?.address,
    ];
    return [
      ...networks.flatMap(({ port }) => (port === undefined ? [] : byIdAndName("port", port))),
      ...volumes.flatMap((volume) => byIdAndName("volume", volume)),
      ...addresses.flatMap((address) => (address ? `address ${address}` : [])),
    ];
  },

  dataLost({ name, outputs }) {
    const { rootDisk = true, volumeIds = [] } = outputs.__storage ?? {};
    return [...(rootDisk ? [`the root disk of ${name}`] : []), ...volumeIds.map((id) => `the volume ${id}`)];
  },
};
