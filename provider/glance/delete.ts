import type { Context, Existing } from "../lifecycle/definition";
import { hasStatus, type Session } from "../openstack";
import { Glance } from "./api";
import { inUseError, protectedError } from "./errors";
import type { Inputs, Outputs } from "./fields";

export async function deleteImage(
  { session }: Context<Session>,
  { id }: Existing<Inputs, Outputs>,
): Promise<void> {
  const glance = new Glance(session);
  try {
    await glance.delete(id);
  } catch (error) {
    if (hasStatus(error, 409) && /in use|snapshot/.test(error.detail)) throw inUseError(id, error);
    throw hasStatus(error, 403) && (await glance.image(id))?.protected
      ? protectedError(id, "deleted")
      : error;
  }
}
