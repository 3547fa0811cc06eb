/** The methods that take the data through this machine: `upload` and `glance-direct`. */
import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { type Image as File, isUrl, meter, redactUrl, withImage } from "../images";
import { type Digest, formatDigest } from "../images/checksum";
import { findLocal, localDigests } from "../images/local";
import { UncertainError } from "../lifecycle/errors";
import type { Operation } from "../lifecycle/operation";
import { hasStatus } from "../openstack";
import type { Image, Upload } from "./api";
import { type Draft, isBlank, MOST_TRIES } from "./draft";
import { type Formats, settleFormats, sourceOf } from "./formats";
import { heldDigest, reportedDigest } from "./held";
import { explainRejection } from "./refusals";

type Way = "upload" | "glance-direct";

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
async function holds(draft: Draft, image: Image, file: File): Promise<boolean> {
  if (image.status !== "active" || image.os_glance_import_task || image.size !== file.sizeBytes) return false;
  const algorithm = (["sha512", "md5"] as const).find((one) => reportedDigest(image, one)) ?? "sha256";
  const ours = await localDigests(await findLocal(file.path), algorithm, draft.context);
  return ours[algorithm] === (await heldDigest(draft, image, algorithm));
}

async function fill(draft: Draft, id: string, file: File, way: Way): Promise<Image> {
  const { glance, context, inputs } = draft;
  if (way === "upload") {
    await glance.send(id, "file", uploadOf(file, context), inputs.stores?.[0]);
    return glance.existingImage(id);
  }
  await glance.send(id, "stage", uploadOf(file, context));
  await draft.startImport(id, { name: way });
  return draft.imported(id, redactUrl(inputs.location));
}

/** @param ways The first that policy allows is taken. */
async function send(draft: Draft, file: File, formats: Formats, ways: [Way, ...Way[]]): Promise<Image> {
  const [way, next, ...rest] = ways;
  draft.context.record({ importMethod: way, __sentFormat: formats.disk });
  let image = await draft.open(formats);
  for (let tries = 1; ; tries++) {
    if (await holds(draft, image, file)) return image;
    if (!isBlank(image)) image = await draft.reopen(image, formats);
    try {
      image = await fill(draft, image.id, file, way);
    } catch (error) {
      if (next && hasStatus(error, 403, 405)) {
        await draft.discard(image);
        return send(draft, file, formats, [next, ...rest]);
      }
      // A 409 is what a repeat gets while Glance is still busy with the attempt before.
      if (!(error instanceof UncertainError || hasStatus(error, 409)) || tries === MOST_TRIES)
        throw explainRejection(error);
      image = await draft.glance.existingImage(image.id);
      continue;
    }
    const converted = image.disk_format !== formats.disk;
    if (image.status === "active" && (converted || image.size === file.sizeBytes)) return image;
    throw new Error(
      `Glance was sent ${file.sizeBytes} bytes, but the image is ${image.status} with ${image.size ?? 0}.`,
    );
  }
}

/** The data is whole and verified before an image is made for it. */
export function sendFromHere(draft: Draft, digest: Digest | undefined, offered: string[]): Promise<Image> {
  const { context, inputs } = draft;
  const { method, stores = [], location } = inputs;
  let ways: [Way, ...Way[]] = offered.includes("glance-direct") ? ["upload", "glance-direct"] : ["upload"];
  if (method === "upload" || method === "glance-direct") ways = [method];
  else if (new Set(stores).size > 1) ways = ["glance-direct"];

  const source = { ...sourceOf(inputs), checksum: digest && formatDigest(digest) };
  return withImage(source, context, (file) => {
    if (!isUrl(location)) context.record({ __fileSha256: file.publishedSha256 });
    return send(draft, file, settleFormats(inputs, file.format), ways);
  });
}
