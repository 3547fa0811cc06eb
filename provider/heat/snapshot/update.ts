import type { Context, Update } from "../../lifecycle/definition";
import type { Session } from "../../openstack";
import type { Inputs, Outputs } from "./fields";
import { apiOf, waitUntilComplete } from "./read";

/** Nothing changes in place, so this only finishes a wait that was interrupted. */
export async function update(
  context: Context<Session>,
  { existing }: Update<Inputs, Outputs>,
): Promise<Outputs> {
  const api = await apiOf(context.session, existing);
  if (!api) throw new Error("The snapshot has been deleted. Run `pulumi refresh` to drop it from state.");
  return waitUntilComplete(context, api, existing.id);
}
