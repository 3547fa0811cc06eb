/** What Glance will not do, in words that name the fix. */
import { redactUrl } from "../images";
import { InputError, messageOf } from "../lifecycle/errors";
import { hasStatus } from "../openstack";
import type { Inputs } from "./fields";

/** Glance would not take the data this way, or failed to. Another way may work. */
export class ImportFailure extends Error {}

/** The cloud converts what it imports. */
export class ConvertedError extends ImportFailure {}

export function refusalToFetch(location: string, error: unknown): ImportFailure {
  return new ImportFailure(`Glance refused to fetch ${redactUrl(location)}: ${messageOf(error)}`);
}

/** For a call that sets an image's fields. */
export function explainRefusal(error: unknown, { visibility, owner }: Inputs): unknown {
  if (owner !== undefined && hasStatus(error, 403) && /owne[dr]/i.test(error.detail)) {
    const problem =
      "only an administrator can give an image to another project. Leave it out, or share the image with members.";
    return new InputError("owner", `${problem} (${error.message})`, { cause: error });
  }
  if (!hasStatus(error, 403) || !/publicize|communitize/.test(messageOf(error))) return error;
  const fix =
    visibility === "public"
      ? 'Use "community", which every project can boot from, or "shared"; or use an administrator\'s credentials'
      : 'Use "shared", and add the other projects as members';
  const problem = `the cloud's policy does not let you make an image ${String(visibility)}. ${fix}.`;
  return new InputError("visibility", `${problem} (${messageOf(error)})`, { cause: error });
}

/** For data that was sent from this machine. */
export function explainRejection(error: unknown): unknown {
  if (!hasStatus(error, 413, 415)) return error;
  const problem =
    error.status === 413
      ? "Glance has no room for this image. Delete images that you no longer need, or ask for a larger quota."
      : "Glance inspected the data and refused it. Rewrite the image with `qemu-img convert -O qcow2`, and leave diskFormat out.";
  return new InputError("location", `${problem} (${error.message})`, { cause: error });
}

/** On Ceph, disks are clones of their image, and Glance cannot delete it while any is left. */
export const isHeldByStore = (error: unknown): boolean =>
  hasStatus(error, 409) && /in use|snapshot/.test(error.detail);

export function inUseError(id: string, cause: unknown): Error {
  return new Error(
    `The image ${id} is in use by its store, usually for the disks of servers or volumes made from it. Delete those ` +
      "first, or leave the image in Glance with the resource option retainOnDelete or with `pulumi state delete`. " +
      `(${messageOf(cause)})`,
    { cause },
  );
}

export function protectedError(id: string, verb: "deleted" | "replaced"): Error {
  return new Error(
    `The image ${id} is protected, so it cannot be ${verb}. Turn protection off first: set protected: false ` +
      `and run \`pulumi up\` with no other change, or run \`openstack image set --unprotected ${id}\`.`,
  );
}

export function usedIdError(imageId: string): InputError {
  return new InputError(
    "imageId",
    `an image has or has had the id ${imageId}, and Glance gives no id twice, even after a delete. Choose ` +
      `another or leave it out. To manage an image that still exists, set the resource option import: "${imageId}".`,
  );
}
