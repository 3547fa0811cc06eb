/** Reads the images in the pillar of salt-formula-glance. */
import { withoutUndefined } from "../core/inputs";
import type { ResourceOptions } from "../core/resource";
import type { GlanceImportedImageArgs } from "../glance/imported-image";
import { checkOptions, type ReaderOptions } from "./options";
import { readPillar } from "./pillar";
import type { Setting } from "./setting";

/** What `readGlancePillar` takes. */
export interface GlancePillarOptions extends ReaderOptions {
  /**
   * Reads only this profile, for a pillar that puts one image into several clouds.
   * @default all of them
   */
  profile?: string;
  /**
   * Imports each image whose name the cloud already has, and makes the rest. The images are protected while
   * this is on.
   * @default false
   */
  importExisting?: boolean;
}

/** What to pass to `new GlanceImportedImage(name, args, opts)`. */
export interface PillarImage {
  /** The image's arguments. */
  args: GlanceImportedImageArgs;
  /** Its resource options: the timeout, and the import with `importExisting`. */
  opts: ResourceOptions;
}

function imageOf(image: Setting, name: string, cloud: string, importExisting?: boolean): PillarImage {
  const location = importExisting
    ? image.get("location")
    : image.require("location", "Give the image's URL.");
  const seconds = image.get("wait_timeout")?.wholeNumber("seconds");
  return {
    args: withoutUndefined({
      cloud,
      name,
      location: location?.text(),
      checksum: image.get("checksum")?.text(),
      importFromFormat: image.get("import_from_format")?.text(),
      diskFormat: image.get("disk_format")?.text(),
      containerFormat: image.get("container_format")?.text(),
      visibility: image.get("visibility")?.oneOf(["public", "private", "shared", "community"]) ?? "public",
      protected: image.get("protected")?.boolean(),
      tags: image
        .get("tags")
        ?.items()
        .map((tag) => tag.text()),
    }),
    opts: withoutUndefined({
      customTimeouts: seconds === undefined ? undefined : { create: `${seconds}s` },
      importIfExists: importExisting ? name : undefined,
    }),
  };
}

/**
 * The images under `glance:client`, by name.
 *
 * @example
 * for (const [name, { args, opts }] of Object.entries(readGlancePillar("glance.sls"))) {
 *   new GlanceImportedImage(name, args, opts);
 * }
 */
export function readGlancePillar(
  path: string,
  options: GlancePillarOptions = {},
): Record<string, PillarImage> {
  checkOptions(options, ["profile", "importExisting"]);
  return readPillar(path, ["glance", "client"], options, ({ role }) => {
    // The formula reads `identity`, and its manual says `server`.
    const all = ["identity", "server"].flatMap((key) => role.get(key)?.entries() ?? []);
    if (all.length === 0) role.require("identity", "List the images under identity:PROFILE:image.");
    const profiles = all.filter(({ key }) => key === (options.profile ?? key));
    if (options.profile !== undefined && profiles.length === 0) {
      role.fail(`has no profile "${options.profile}". Use one of: ${all.map(({ key }) => key).join(", ")}.`);
    }
    const cloud = role.get("cloud_name")?.text();

    const images = new Map<string, PillarImage>();
    for (const profile of profiles) {
      for (const image of profile.get("image")?.entries() ?? []) {
        const name = image.get("name")?.text() ?? image.key;
        if (images.has(name)) {
          image.fail(
            `is the second image named "${name}". Rename it, or read each cloud's with the option profile.`,
          );
        }
        images.set(name, imageOf(image, name, cloud ?? profile.key, options.importExisting));
      }
    }
    return Object.fromEntries(images);
  });
}
