/** Serves a large raw image from memory, so that neither a disk nor a slow server hides a client's cost. */
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

export interface Published {
  url: string;
  sha256: string;
  mib: number;
  /** How many times over the image has been sent. */
  downloads(): number;
}

/** What a client that has fallen behind may catch up, as a real link's buffers allow. */
const BUFFERED_MS = 30;

/** @param bitsPerSecond The speed of the link, which all clients share. */
export async function withImageServer<T>(
  gib: number,
  bitsPerSecond: number,
  use: (image: Published) => Promise<T>,
): Promise<T> {
  const mib = gib * 1024;
  const blocks = Array<Buffer>(mib).fill(randomBytes(2 ** 20));
  const sha256 = blocks.reduce((hash, block) => hash.update(block), createHash("sha256")).digest("hex");
  let [sentMib, freeAt] = [0, 0];
  async function* paced() {
    for (const block of blocks) {
      freeAt = Math.max(freeAt, performance.now() - BUFFERED_MS) + (block.length * 8000) / bitsPerSecond;
      if (freeAt > performance.now()) await sleep(freeAt - performance.now());
      sentMib++;
      yield block;
    }
  }
  const server = createServer((_request, response) => {
    response.writeHead(200, { "content-length": mib * 2 ** 20 });
    // A client that wants only the start hangs up.
    pipeline(Readable.from(paced(), { objectMode: false }), response, () => undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/image.raw`;
    return await use({ url, sha256, mib, downloads: () => sentMib / mib });
  } finally {
    server.close();
  }
}
