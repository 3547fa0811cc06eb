import assert from "node:assert/strict";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { peekImage } from "../../../provider/images";
import { digestOf, rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { cachedFiles, fetched, fixture, LINES, operation } from "./fetching";

describe("a server that sends a Content-Encoding", () => {
  const server = useImageServer();
  useEmptyCache();
  const encoded = (body: Buffer, encoding = "gzip", name?: string, options = {}) =>
    server.publish(
      body,
      { intercept: (_, response) => void response.setHeader("content-encoding", encoding), ...options },
      name,
    );
  const bodies = {
    gzip: gzipSync(LINES),
    "X-Gzip": gzipSync(LINES),
    "gzip,aws-chunked": gzipSync(LINES),
    deflate: deflateSync(LINES),
    br: brotliCompressSync(LINES),
    zstd: fixture("lines.zst"),
    "UTF-8": LINES,
  };

  for (const [encoding, body] of Object.entries(bodies)) {
    it(`of ${encoding} gives the file that a browser would save`, async () => {
      const location = encoded(body, encoding).url;
      const { compression, sizeBytes } = await peekImage({ location }, operation());
      assert.deepEqual([compression, sizeBytes], [undefined, LINES.length]);
      for (const checksum of [digestOf(LINES, "sha512"), undefined]) {
        const image = await fetched({ location, checksum, verbatim: true });
        assert.deepEqual([digestOf(image.bytes), image.publishedSha256], [digestOf(LINES), digestOf(LINES)]);
      }
      assert.deepEqual(cachedFiles(/partial|decoded/), []);
    });
  }

  it("has it undone for a checksum file, and around a compressed image", async () => {
    for (const [name, packed] of [
      ["disk.xz", fixture("lines.xz")],
      ["disk.gz", gzipSync(LINES)],
    ] as const) {
      const checksum = encoded(gzipSync(`${digestOf(packed)}  ${name}\n`)).url;
      assert.ok(
        (await fetched({ location: encoded(gzipSync(packed), "gzip", name).url, checksum })).bytes.equals(
          LINES,
        ),
      );
    }
  });

  it("is not believed where it only labels a .gz file, or the checksum is that of the bytes as sent", async () => {
    const { gzip } = bodies;
    for (const source of [
      { location: encoded(gzip, "gzip", "disk.gz").url },
      { location: encoded(gzip).url, checksum: digestOf(gzip) },
    ])
      assert.ok((await fetched({ ...source, verbatim: true })).bytes.equals(gzip));
  });

  it("is resumed where it broke off", async () => {
    const bytes = rawImage();
    const file = encoded(gzipSync(bytes), "gzip", undefined, { cuts: [40_000] });
    assert.ok((await fetched({ location: file.url, checksum: digestOf(bytes) })).bytes.equals(bytes));
    assert.deepEqual(
      file.requests.map(({ range }) => range),
      [undefined, "bytes=40000-"],
    );
  });

  it("leaves nothing when the data is damaged or has another checksum", async () => {
    await assert.rejects(
      fetched({ location: encoded(bodies.gzip.subarray(0, -9)).url }),
      /cannot be decompressed as gzip/,
    );
    await assert.rejects(
      fetched({ location: encoded(bodies.gzip).url, checksum: "0".repeat(64) }),
      new RegExp(`but it has sha256:${digestOf(LINES)}`),
    );
    assert.deepEqual(cachedFiles(/image|partial|decoded/), []);
  });
});
