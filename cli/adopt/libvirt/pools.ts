import type { Host } from "../../../provider/libvirt/host";
import { provider } from "../../../provider/libvirt/pool";
import { fields } from "../../../provider/libvirt/pool/fields";
import { isMarked } from "../../../provider/libvirt/pool/mark";
import { read } from "../../../provider/libvirt/pool/read";
import { listPools, type Pool } from "../../../provider/libvirt/storage/pools";
import type { Context } from "../../../provider/lifecycle/definition";
import { CannotAdopt, type Description, type Kind } from "../kind";

/** The name of a pool that was defined because an input named a folder. */
const FOR_A_FOLDER = /^pulumi-.*-[\da-f]{8}$/;

async function describe(context: Context<Host>, { ref, name, type, active }: Pool): Promise<Description> {
  if (!fields.type.schema.safeParse(type).success) throw new CannotAdopt(`its type is ${type}`);
  const seen = await read(context, { id: ref.uuid, name, inputs: {}, outputs: {}, imported: true });
  if (!seen) throw new CannotAdopt("it has just been deleted");
  return {
    inputs: seen.observed,
    unmanaged: active ? [] : ["its volumes, which are not listed while it is stopped"],
  };
}

export const pools: Kind<Host> = {
  name: "pool",
  className: "LibvirtPool",
  definition: provider.definition,
  reachedBy: "uri",
  async list(context) {
    return (await listPools(context.session)).map((pool) => ({
      id: pool.ref.uuid,
      name: pool.name,
      marked: isMarked(pool.ref.uuid) || FOR_A_FOLDER.test(pool.name),
      describe: () => describe(context, pool),
    }));
  },
};
