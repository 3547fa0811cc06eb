/** What the tests of libvirt storage share. */
import { readFileSync } from "node:fs";
import { withImage } from "../../../provider/images";
import { createFromImage, openPool } from "../../../provider/libvirt/storage";
import { run } from "../../support/child-process";
import { digestOf, localFile, rawImage } from "../../support/images";

export const MIB = 2 ** 20;

/** A new image, the raw bytes that a guest sees in it, and the name that its base must get. */
export async function newImage(format: "qcow2" | "raw" = "qcow2", bytes = rawImage(MIB)) {
  const raw = localFile(bytes);
  const path = format === "raw" ? raw : `${raw}.qcow2`;
  if (format === "qcow2") await run("qemu-img", "convert", "-O", "qcow2", raw, path);
  return { raw, path, base: `pulumi-base-${digestOf(readFileSync(path))}.${format}` };
}

export async function diskFrom(host, pool: string, name: string, { path }, more = {}) {
  const settings = {
    pool: await openPool(host, pool, "pool"),
    name,
    format: "qcow2",
    clone: "overlay",
    field: "image",
  } as const;
  return withImage({ location: path }, host.operation, (image) =>
    createFromImage(host, { ...settings, image, ...more }),
  );
}

/** Fails unless the guest would see the image's bytes, and zeros after them. */
export const assertHolds = (disk: string, { raw }) => run("qemu-img", "compare", "-F", "raw", disk, raw);
