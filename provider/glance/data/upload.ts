/** The methods that take the data through this machine: `upload` and `glance-direct`. */
import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import {
  type ArrivingImage,
  type Image as WholeImage,
  isUrl,
  meter,
  redactUrl,
  withImage,
} from "../../images";
import { type Digest, formatDigest } from "../../images/checksum";
import { findLocal, localDigests } from "../../images/local";
import { messageOf, UncertainError } from "../../lifecycle/errors";
import type { Operation } from "../../lifecycle/operation";
import { retry } from "../../lifecycle/retry";
import { hasStatus } from "../../openstack";
import { type Image, type Upload } from "../api";
import { hasData, isBlank, isImporting } from "../status";
import type { NewImage } from "./new-image";
import { type Formats, chooseFormats, sourceOf } from "./formats";
import { storedDigest, reportedDigest } from "./verify";
import { explainRejection, ImportFailure } from "../errors";
import { mayBeConverted, type UploadMethod, type UploadMethods, uploadMethods } from "./method";

type File = WholeImage | ArrivingImage;

/** A stream reads ahead, so it needs copies. */
async function* copiesOf(blocks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const block of blocks) yield Buffer.from(block);
}

function uploadOf(file: File, operation: Operation): Upload {
  const { path, sizeBytes } = file;
  async function* chunks() {
    const show = meter(operation, "uploading", sizeBytes);
    let sent = 0;
    const source: AsyncIterable<Buffer> =
      "download" in file
        ? copiesOf(file.blocks())
        : createReadStream(path, { highWaterMark: 256 * 1024, end: sizeBytes - 1 });
    for await (const chunk of source) {
      yield chunk;
      sent += chunk.length;
      // The download shows its own progress.
      if (!("download" in file) || file.download.state !== "growing") show(sent);
    }
    // Glance would wait for the rest until the deadline.
    if (sent < sizeBytes) throw new Error(`${path} shrank while it was being sent`);
  }
  return { sizeBytes, open: () => Readable.from(chunks(), { objectMode: false }) };
}

/** Whether an image that we did not see being filled holds this file. */
async function holds(target: NewImage, image: Image, file: File): Promise<boolean> {
  if ("download" in file) return false;
  if (!hasData(image) || image.os_glance_import_task || image.size !== file.sizeBytes) return false;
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

/** An image with a fixed id cannot be made again, so an import that was cut short is seen to its end. */
async function resumeImport(
  target: NewImage,
  image: Image,
  file: File,
  formats: Formats,
): Promise<Image | undefined> {
  const isStaged = image.status === "uploading" && image.size === file.sizeBytes;
  if (isStaged) await target.startImport(image.id, { name: "glance-direct" });
  if (isStaged || isImporting(image))
    image = await target.imported(image.id, redactUrl(target.inputs.location));
  const isConverted = hasData(image) && image.disk_format !== formats.disk;
  return isConverted || (await holds(target, image, file)) ? image : undefined;
}

/** @param methods The first that works is taken. */
async function upload(
  target: NewImage,
  file: File,
  formats: Formats,
  methods: UploadMethods,
): Promise<Image> {
  const [method, next, ...rest] = methods;
  target.context.record({ importMethod: method, __sentFormat: formats.disk });
  const opened = await target.open(formats);
  let { id } = opened;
  const uploadOnce = async (attempt: number) => {
    const before = attempt === 1 ? opened : await target.glance.existingImage(id);
    if (await holds(target, before, file)) return before;
    const resumed = target.inputs.imageId && (await resumeImport(target, before, file, formats));
    if (resumed) return resumed;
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
    return await retry(uploadOnce, { signal: target.context.signal, retryIf });
  } catch (error) {
    // The staging area may be full, or not shared by all of Glance's workers.
    const importFailed =
      method === "glance-direct" && (error instanceof ImportFailure || hasStatus(error, 400, 404, 413));
    if (!next || !(importFailed || hasStatus(error, 403, 405))) throw explainRejection(error);
    if (importFailed)
      target.context.warn(
        `${messageOf(error).replace(/\.$/, "")}. Uploading it instead, so the cloud will not convert it.`,
      );
    if (target.inputs.imageId === undefined) await target.discard(await target.glance.existingImage(id));
    return upload(target, file, formats, [next, ...rest]);
  }
}

/**
 * Glance gets the last bytes only once the data is verified.
 * @param converts The cloud has been seen to convert this image.
 */
export function uploadFromHere(
  target: NewImage,
  digest: Digest | undefined,
  offered: string[],
  converts: boolean,
): Promise<Image> {
  const { context, inputs } = target;
  const { location } = inputs;
  const source = { ...sourceOf(inputs), checksum: digest && formatDigest(digest) };
  function send(file: File) {
    if (!isUrl(location) && "publishedSha256" in file) context.record({ __fileSha256: file.publishedSha256 });
    const formats = chooseFormats(inputs, file.format);
    return upload(target, file, formats, uploadMethods(inputs, offered, converts || mayBeConverted(formats)));
  }
  const sendArriving = (file: ArrivingImage) =>
    send(file).catch(async (error: unknown) => {
      if (file.download.state === "abandoned") await target.discardOpen();
      throw error;
    });
  // A fixed id cannot be used twice, and a crashed run's image may hold the data already.
  const mayDiscard = inputs.imageId === undefined && !context.resumed;
  return withImage(source, context, send, "location", mayDiscard ? sendArriving : undefined);
}
