import type * as pulumi from "@pulumi/pulumi";
import type { NEWEST } from "../../provider/glance/find";
import type { Method, Visibility } from "../../provider/glance/fields";
import { type InputsAsOutputs, PrivateCloudResource, type ResourceOptions } from "../core/resource";
import { withCloud } from "../core/stack-config";
import type { CloudArgs, OpenStackArgs } from "../openstack/cloud";

/** The OpenPGP signature that a checksum file must have. */
export interface ChecksumSignatureArgs {
  /**
   * The URL of the signature, such as Debian's `SHA512SUMS.sign` or Ubuntu's `SHA256SUMS.gpg`.
   * @default The checksum file holds its own signature, as Fedora's does.
   */
  url?: pulumi.Input<string>;
  /** The publisher's public key, or several: armored text, or the path of a file that is armored or binary. */
  key: pulumi.Input<string>;
}

/** A project that an image is shared with. */
export interface ImageMemberArgs {
  /** The project's id. */
  projectId: pulumi.Input<string>;
  /**
   * Accepts the image for that project, which then finds it in its listings and by name. Without `cloud`, that
   * takes an administrator.
   * @default true with `cloud`. Otherwise it is left to the project.
   */
  accept?: pulumi.Input<boolean>;
  /** A login of that project, to accept with: the name of an entry in `clouds.yaml`, or settings. */
  cloud?: pulumi.Input<string | CloudArgs>;
}

/** What `GlanceImportedImage.find` matches. An image must have all that is given. */
export interface FindImageArgs extends OpenStackArgs {
  /** The image's exact name. */
  name?: pulumi.Input<string>;
  /** Tags that it has, among others. */
  tags?: pulumi.Input<pulumi.Input<string>[]>;
  /** Properties that it has, among others. */
  properties?: pulumi.Input<Record<string, pulumi.Input<string | number | boolean>>>;
  /** The id of the project that owns it. */
  owner?: pulumi.Input<string>;
  /**
   * Its visibility.
   * @default Any, but other projects' community images are left out.
   */
  visibility?: pulumi.Input<Visibility>;
}

/** What a `GlanceImportedImage` takes. */
export interface GlanceImportedImageArgs extends OpenStackArgs {
  /**
   * The image's name in Glance, which need not be unique. It changes in place.
   * @default The resource's name with a random suffix.
   */
  name?: pulumi.Input<string>;
  /**
   * A UUID for the image. Changing it replaces the image. Glance gives no id twice, even after a delete, so any
   * replacement needs another.
   * @default Glance's choice.
   */
  imageId?: pulumi.Input<string>;
  /**
   * An http or https URL, or the path of a local file from the program's folder. It is required unless the
   * image is imported. Files compressed with xz, gzip, bzip2 or zstd are decompressed.
   *
   * A new source replaces the image, and so does new content in a local file. A URL that moves and keeps its
   * `checksum` does not.
   */
  location?: pulumi.Input<string>;
  /**
   * The MD5, SHA-256 or SHA-512 of the file as published, before decompression: in hex, as `"sha256:…"`, or
   * as the URL of a `SHA256SUMS` file. Without `track`, that file is read only when the image is made.
   * Changing this replaces the image.
   * @default The data is not verified.
   */
  checksum?: pulumi.Input<string>;
  /**
   * Trusts the checksum file only as far as this key has signed it. It applies whenever that file is read, so
   * changing it leaves an existing image alone.
   * @default The signature is not checked.
   * @example { url: "https://images.example.org/SHA256SUMS.gpg", key: "keys/publisher.asc" }
   */
  checksumSignature?: pulumi.Input<ChecksumSignatureArgs>;
  /**
   * Reads the checksum file in every preview, and replaces the image when the file lists another digest for it.
   * @default false
   */
  track?: pulumi.Input<boolean>;
  /**
   * How many replaced images stay in Glance, hidden and with their date in their name. Older ones are deleted,
   * unless a server or a volume uses them. Lowering it deletes images too.
   * @default 0 with `track`. Otherwise a replaced image is deleted whether or not it is in use.
   */
  keep?: pulumi.Input<number>;
  /**
   * How the data gets into Glance. With `"web-download"` and `"task"` Glance fetches the URL, and with
   * `"upload"` and `"glance-direct"` it goes through this machine. `"auto"` lets Glance fetch it where that
   * gives the right result. Changing this leaves an existing image alone.
   * @default "auto"
   */
  method?: pulumi.Input<Method>;
  /**
   * Such as `"qcow2"`, `"raw"` or `"iso"`. It must agree with the data, which is never converted. Changing it
   * replaces the image.
   * @default What the first bytes show.
   */
  diskFormat?: pulumi.Input<string>;
  /**
   * With `"ova"`, `"docker"`, `"compressed"`, `"aki"` or `"ari"` the file is stored as it is published.
   * Changing this replaces the image.
   * @default "bare", or the disk format if that is `"aki"`, `"ari"` or `"ami"`.
   */
  containerFormat?: pulumi.Input<string>;
  /**
   * The source's format, as the `"task"` method tells it to Glance. Changing it replaces the image.
   * @default The disk format.
   */
  importFromFormat?: pulumi.Input<string>;
  /**
   * Who can use the image. By default only administrators may say `"public"`. It changes in place.
   * @default Glance's own, which is `"shared"`.
   */
  visibility?: pulumi.Input<Visibility>;
  /**
   * Has Glance refuse to delete the image, which also rules out replacing it. It changes in place.
   * @default false
   */
  protected?: pulumi.Input<boolean>;
  /**
   * Leaves the image out of listings. Servers can still be made from its id. It changes in place.
   * @default Glance's own, which is false.
   */
  hidden?: pulumi.Input<boolean>;
  /**
   * Stops the data from being downloaded or booted, and keeps it. It changes in place.
   * @default An image that someone else deactivates is left so.
   */
  deactivated?: pulumi.Input<boolean>;
  /**
   * The id of the project that owns the image. Only administrators may name another. It changes in place.
   * @default The project that makes the image.
   */
  owner?: pulumi.Input<string>;
  /**
   * The projects that a `"shared"` image is shared with: an id, or an object that also accepts it there. They
   * change in place, and those that others added are left alone.
   * @example [{ projectId: "5f0c2d8e41b7490f9a6c3e1d7b24a8c0", cloud: "team" }]
   */
  members?: pulumi.Input<pulumi.Input<string | ImageMemberArgs>[]>;
  /** Tags for the image. They change in place, and those that others added are left alone. */
  tags?: pulumi.Input<pulumi.Input<string>[]>;
  /**
   * Properties under Glance's own names, stored as text. They change in place, and those that others added
   * are left alone.
   * @example { os_distro: "debian", hw_qemu_guest_agent: "yes" }
   */
  properties?: pulumi.Input<Record<string, pulumi.Input<string | number | boolean>>>;
  /**
   * The smallest disk that a server needs for this image. It changes in place.
   * @default 0
   */
  minDiskGiB?: pulumi.Input<number>;
  /**
   * The least memory that a server needs for this image. It changes in place.
   * @default 0
   */
  minRamMiB?: pulumi.Input<number>;
  /**
   * The stores that must hold the data, on a cloud that has several. The image is copied to one that is
   * added, or replaced where the cloud does not let you copy. Taking one out leaves its copy there.
   * @default The cloud's default store.
   */
  stores?: pulumi.Input<pulumi.Input<string>[]>;
}

const OUTPUTS = [
  "name",
  "owner",
  "status",
  "sizeBytes",
  "virtualSizeBytes",
  "md5",
  "hash",
  "hashAlgorithm",
  "diskFormat",
  "containerFormat",
  "visibility",
  "protected",
  "importMethod",
  "taskId",
] as const;

export interface GlanceImportedImage extends InputsAsOutputs<
  GlanceImportedImageArgs,
  (typeof OUTPUTS)[number]
> {}

/**
 * An image in Glance, made from a URL or a local file.
 *
 * @example
 * new GlanceImportedImage("debian", {
 *   location: "https://images.example.org/debian-13.qcow2",
 *   checksum: "https://images.example.org/SHA512SUMS",
 * });
 */
export class GlanceImportedImage extends PrivateCloudResource {
  /** The image's name in Glance. */
  declare readonly name: pulumi.Output<string>;
  /** The id of the project that owns the image. */
  declare readonly owner: pulumi.Output<string>;
  /** Glance's status, which is `active` for an image that can be used. */
  declare readonly status: pulumi.Output<string>;
  /** The size of the data that Glance holds. */
  declare readonly sizeBytes: pulumi.Output<number>;
  /** The size of the disk that a server sees, if Glance has worked it out. */
  declare readonly virtualSizeBytes: pulumi.Output<number | undefined>;
  /** The MD5 of the data that Glance holds, in hex. */
  declare readonly md5: pulumi.Output<string>;
  /** The digest of that data by `hashAlgorithm`, in hex. */
  declare readonly hash: pulumi.Output<string>;
  /** The cloud's choice of digest, usually `sha512`. */
  declare readonly hashAlgorithm: pulumi.Output<string>;
  /** The format of the disk that Glance holds. */
  declare readonly diskFormat: pulumi.Output<string>;
  /** What wraps the disk, usually `bare`. */
  declare readonly containerFormat: pulumi.Output<string>;
  /** Who can use the image. */
  declare readonly visibility: pulumi.Output<Visibility>;
  /** Whether Glance refuses to delete the image. */
  declare readonly protected: pulumi.Output<boolean>;
  /** The method that brought the data in. It is unknown for an image that was made elsewhere. */
  declare readonly importMethod: pulumi.Output<Exclude<Method, "auto"> | undefined>;
  /** The id of the import task, with the `"task"` method. */
  declare readonly taskId: pulumi.Output<string | undefined>;

  constructor(name: string, args: GlanceImportedImageArgs, opts?: ResourceOptions) {
    super("GlanceImportedImage", name, withCloud(args), OUTPUTS, opts);
  }

  /** Looks up any image that the project can see, by its id or its unique name, without managing it. */
  static get(
    name: string,
    id: pulumi.Input<string>,
    where: OpenStackArgs = {},
    opts?: ResourceOptions,
  ): GlanceImportedImage {
    return new GlanceImportedImage(name, where, { ...opts, id });
  }

  /**
   * Looks up the newest active image that matches, anew in every run, without managing it.
   *
   * @example
   * GlanceImportedImage.find("latest", { properties: { os_distro: "debian" } });
   */
  static find(name: string, args: FindImageArgs, opts?: ResourceOptions): GlanceImportedImage {
    const id: typeof NEWEST = "(the newest match)";
    return new GlanceImportedImage(name, args, { ...opts, id });
  }
}
