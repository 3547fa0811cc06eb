import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Source, withImage } from "../../../provider/images";
import { cacheFolder } from "../../../provider/images/cache";

export function operation(signal = new AbortController().signal) {
  const shown: string[] = [];
  return { signal, shown, progress: (message: string) => void shown.push(message), warn() {}, hide() {} };
}

export function fetched(source: Source, using = operation()) {
  return withImage(source, using, async (image) => ({ ...image, bytes: readFileSync(image.path) }));
}

export const cachedFiles = (kind: RegExp) => readdirSync(cacheFolder()).filter((name) => kind.test(name));

/**
 * `lines.*` are `yes "$(seq 300)" | head -c 200000` and `zeros.*` are 16 MiB of zeros, each piped through xz,
 * bzip2 and zstd.
 */
export const fixture = (name: string) => readFileSync(join(__dirname, "fixtures", name));

export const LINES = Buffer.alloc(
  200_000,
  Array.from({ length: 300 }, (_, index) => `${index + 1}\n`).join(""),
);
