/** `Content-Encoding`, which some servers add though we ask for none. The file is what a browser would save. */
import { z } from "zod";
import type { Bytes } from "./bytes";
import { compressionOf, decompressStart } from "./compression";
import { publishedPath } from "./source";

export const encodingSchema = z.enum(["gzip", "deflate", "br", "zstd"]);
export type Encoding = z.infer<typeof encodingSchema>;

const MAGIC_BYTES = 16;

/** Like a browser, it skips the values that are no compression, such as `aws-chunked` or `UTF-8`. */
export function encodingIn(header = ""): Encoding | undefined {
  const names = header
    .toLowerCase()
    .replace("x-gzip", "gzip")
    .split(/[\s,]+/);
  return encodingSchema.options.find((encoding) => names.includes(encoding));
}

/** Whether the server applied the encoding. Apache and S3 also put that label on a `.gz` file as it is. */
export async function isApplied(encoding: Encoding, url: string, body: Bytes): Promise<boolean> {
  if (encoding === "br" || encoding === "deflate") return true;
  if (compressionOf(body.read(0, MAGIC_BYTES)) !== encoding) return false;
  if (!/\.(t?gz|zst)$/i.test(publishedPath(url))) return true;
  return compressionOf((await decompressStart(body, encoding, MAGIC_BYTES)).bytes) !== undefined;
}
