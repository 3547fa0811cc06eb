/** Serves a large raw image from memory, so that neither a disk nor a slow server hides a client's cost. */
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline, Readable } from "node:stream";

export interface Published {
  url: string;
  sha256: string;
  mib: number;
}

export async function withImageServer<T>(gib: number, use: (image: Published) => Promise<T>): Promise<T> {
  const mib = gib * 1024;
  const blocks = Array<Buffer>(mib).fill(randomBytes(2 ** 20));
  const sha256 = blocks.reduce((hash, block) => hash.update(block), createHash("sha256")).digest("hex");
  const server = createServer((_request, response) => {
    response.writeHead(200, { "content-length": mib * 2 ** 20 });
    // A client that wants only the start hangs up.
    pipeline(Readable.from(blocks), response, () => undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    return await use({
      url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/image.raw`,
      sha256,
      mib,
    });
  } finally {
    server.close();
  }
}
