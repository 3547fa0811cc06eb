/** The methods that take the data through this machine: `upload` and `glance-direct`. */
import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { type Image as File, isUrl, meter, redactUrl, withImage } from "../../images";
import { type Digest, formatDigest } from "../../images/checksum";
import { findLocal, localDigests } from "../../images/local";
import { UncertainError } from "../../lifecycle/errors";
import type { Operation } from "../../lifecycle/operation";
import { retry } from "../../lifecycle/retry";
import { hasStatus } from "../../openstack";
import { type Image, MAX_ATTEMPTS, type Upload } from "../api";
import { isBlank } from "../status";
import type { NewImage } from "./new-image";
import { type Formats, chooseFormats, sourceOf } from "./formats";
import { storedDigest, reportedDigest } from "./verify";
import { explainRejection } from "../errors";

type UploadMethod = "upload" | "glance-direct";

function uploadOf({ path, sizeBytes }: File, operation: Operation): Upload {
  async function* chunks() {
    const show = meter(operation, "uploading", sizeBytes);
    let sent = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: 256 * 1024, end: sizeBytes - 1 })) {
      yield chunk as Buffer;
      show((sent += (chunk as Buffer).length));
    }
    // Glance would wait for the rest until the deadline.
    if (sent < sizeBytes) throw new Error(`${path} shrank while it was being sent`);
  }
  return { sizeBytes, open: () => Readable.from(chunks(), { objectMode: false }) };
}

/** Whether an image that we did not see being filled holds this file. */
async function holds(target: NewImage, image: Image, file: File): Promise<boolean> {
  if (image.status !== "active" || image.os_glance_import_task || image.size !== file.sizeBytes) return false;
  const algorithm = (["sha512", "md5"] as const).find((one) => reportedDigest(image, one)) ?? "sha256";
  const ours = await localDigests(await findLocal(file.path), algorithm, target.context);
  return ours[algorithm] === (await storedDigest(target, image, algorithm));
}

async function fill(target: NewImage, id: string, file: File, method: UploadMethod): Promise<Image> {
  const { glance, context, inputs } = target;
  if (method === "upload") {
    await glance.send(id, "file", uploadOf(file, context), inputs.stores?.[0]);
    return glance.existingImage(id);
  }
  await glance.send(id, "stage", uploadOf(file, context));
  await target.startImport(id, { name: method });
  return target.imported(id, redactUrl(inputs.location));
}

/** @param methods The first that policy allows is taken. */
async function upload(
  target: NewImage,
  file: File,
  formats: Formats,
  methods: [UploadMethod, ...UploadMethod[]],
): Promise<Image> {
  const [method, next, ...rest] = methods;
  target.context.record({ importMethod: method, __sentFormat: formats.disk });
  const opened = await target.open(formats);
  let { id } = opened;
  const uploadOnce = async (attempt: number) => {
    const before = attempt === 1 ? opened : await target.glance.existingImage(id);
    if (await holds(target, before, file)) return before;
    if (!isBlank(before)) ({ id } = await target.reopen(before, formats));
    const image = await fill(target, id, file, method);
    const converted = image.disk_format !== formats.disk;
    if (image.status === "active" && (converted || image.size === file.sizeBytes)) return image;
    throw new Error(
      `Glance was sent ${file.sizeBytes} bytes, but the image is ${image.status} with ${image.size ?? 0}.`,
    );
  };
  // A 409 is what a repeat gets while Glance is still busy with the attempt before.
  const retryIf = (error: unknown) => error instanceof UncertainError || hasStatus(error, 409);
  try {
    return await retry(uploadOnce, { signal: target.context.signal, attempts: MAX_ATTEMPTS, retryIf });
  } catch (error) {
    if (!next || !hasStatus(error, 403, 405)) throw explainRejection(error);
    await target.discard(await target.glance.existingImage(id));
    return upload(target, file, formats, [next, ...rest]);
  }
}

/** The data is whole and verified before an image is made for it. */
export function uploadFromHere(
  target: NewImage,
  digest: Digest | undefined,
  offered: string[],
): Promise<Image> {
  const { context, inputs } = target;
  const { method, stores = [], location } = inputs;
  let methods: [UploadMethod, ...UploadMethod[]] = offered.includes("glance-direct")
    ? ["upload", "glance-direct"]
    : ["upload"];
  if (method === "upload" || method === "glance-direct") methods = [method];
  else if (new Set(stores).size > 1) methods = ["glance-direct"];

  const source = { ...sourceOf(inputs), checksum: digest && formatDigest(digest) };
  return withImage(source, context, (file) => {
    if (!isUrl(location)) context.record({ __fileSha256: file.publishedSha256 });
    return upload(target, file, chooseFormats(inputs, file.format), methods);
  });
}
