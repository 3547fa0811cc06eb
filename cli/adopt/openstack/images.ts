import { provider } from "../../../provider/glance";
import { Glance, type Image } from "../../../provider/glance/api";
import { fields, isReservedProperty } from "../../../provider/glance/fields";
import { pick } from "../../../provider/lifecycle/fields";
import { NONCE_LABEL } from "../../../provider/lifecycle/marks";
import { fromResponse, type Session } from "../../../provider/openstack";
import { CannotAdopt, type Description, type Kind } from "../kind";

/** The `openstack` client's notes to itself. */
const CLIENT_PREFIX = "owner_specified.openstack.";

function describe(image: Image): Description {
  if (!["active", "deactivated"].includes(image.status)) throw new CannotAdopt(`it is ${image.status}`);
  const { containerFormat, owner, imageId, ...read } = fromResponse<Record<string, unknown>>(
    fields,
    image,
    {},
  );
  const inputs = {
    ...read,
    name: image.name || undefined,
    containerFormat: containerFormat === "bare" ? undefined : containerFormat,
    deactivated: image.status === "deactivated" || undefined,
    tags: [...image.tags].sort(),
    properties: pick(
      image as Record<string, unknown>,
      (key) => !isReservedProperty(key) && !key.startsWith(CLIENT_PREFIX) && image[key] !== null,
    ),
  };
  return { inputs, unmanaged: [] };
}

export const images: Kind<Session> = {
  name: "image",
  className: "GlanceImportedImage",
  definition: provider.definition,
  reachedBy: "cloud",
  service: "image",
  async list({ session }) {
    const list = (hidden: boolean) =>
      new Glance(session).images({ owner: session.projectId, os_hidden: String(hidden) });
    return (await Promise.all([false, true].map(list))).flat().map((image) => ({
      id: image.id,
      name: image.name ?? "",
      // Nova copies an image's properties, ours too, to the snapshots of its servers.
      marked: NONCE_LABEL in image && !("base_image_ref" in image),
      describe: () => describe(image),
    }));
  },
};
