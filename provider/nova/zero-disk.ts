/** A flavor with no disk needs a boot volume, unless the cloud's policy says otherwise. */
import { randomUUID } from "node:crypto";
import type { Context } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import { hasStatus, path, type Session } from "../openstack";
import { type Flavor, type Image, novaAt, offers, VERSIONS } from "./api";

const FIX = "Set bootVolume, or choose a flavor with a disk.";

/**
 * Nova shows its policy only by applying it. So it is asked for a server in a server group that does not exist,
 * which it refuses after this check and before it makes anything.
 */
async function isForbidden(session: Session, flavor: Flavor, image: Image): Promise<boolean> {
  // The policy is younger than tags.
  if (!(await offers(session, VERSIONS.tags))) return false;
  const nova = await novaAt(session, VERSIONS.tags);
  const server = { name: "pulumi-preview", flavorRef: flavor.id, imageRef: image.id, networks: "none" };
  try {
    const body = { server, "os:scheduler_hints": { group: randomUUID() } };
    const made = await nova.post<{ server: { id: string } }>("/servers", body);
    await nova.delete(path`/servers/${made.server.id}`);
    return false;
  } catch (error) {
    if (!hasStatus(error, 400, 403)) throw error;
    return error.detail.includes("zero disk");
  }
}

/** @param image Absent while it is not known. */
export async function checkZeroDisk(context: Context<Session>, flavor: Flavor, image: Image | undefined) {
  if (!image) return context.warn(`flavor: "${flavor.name}" has no disk, which most clouds refuse. ${FIX}`);
  if (!(await isForbidden(context.session, flavor, image))) return;
  throw new InputError(
    "flavor",
    `"${flavor.name}" has no disk, and this cloud allows that only for a server that boots from a volume. ${FIX}`,
  );
}
