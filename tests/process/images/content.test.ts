import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { peekImage, SourceError } from "../../../provider/images";
import { identify } from "../../../provider/images/format";
import { digestOf, localFile, useEmptyCache, useImageServer } from "../../support/images";
import { withEnv } from "../../support/scratch";
import { cachedFiles, fetched, fixture, LINES, operation } from "./fetching";

describe("an image's content", () => {
  const server = useImageServer();
  useEmptyCache();
  const samples = {
    xz: [fixture("lines.xz"), fixture("zeros.xz")],
    gzip: [gzipSync(LINES), gzipSync(Buffer.alloc(16 * 2 ** 20))],
    bzip2: [fixture("lines.bz2"), fixture("zeros.bz2")],
    zstd: [fixture("lines.zst"), fixture("zeros.zst")],
  };

  for (const [compression, [packed, zeros]] of Object.entries(samples)) {
    describe(`under ${compression}`, () => {
      it("is found by the first bytes, and verified as published", async () => {
        for (const location of [server.publish(packed).url, localFile(packed)]) {
          const glimpse = await peekImage({ location }, operation());
          assert.deepEqual([glimpse.compression, glimpse.format], [compression, "raw"]);
          const image = await fetched({ location, checksum: digestOf(packed, "md5") });
          assert.ok(image.bytes.equals(LINES));
          assert.deepEqual([image.sha256, image.publishedSha256], [digestOf(LINES), digestOf(packed)]);
          await assert.rejects(fetched({ location, checksum: digestOf(LINES) }), /does not match/);
        }
      });

      it("comes from every stream in the file", async () => {
        const { bytes } = await fetched({ location: localFile(Buffer.concat([packed, packed, zeros])) });
        assert.ok(bytes.equals(Buffer.concat([LINES, LINES, Buffer.alloc(16 * 2 ** 20)])));
      });

      it("is refused when the file is cut short or damaged", async () => {
        const middle = packed.length >> 1;
        const damaged = Buffer.from(packed).fill(0x55, middle, middle + 8);
        for (const bytes of [packed.subarray(0, -3), packed.subarray(0, middle), damaged]) {
          await assert.rejects(
            fetched({ location: localFile(bytes) }),
            new RegExp(`cannot be decompressed as ${compression}`),
          );
        }
        assert.deepEqual(cachedFiles(/image|expanding/), []);
      });
    });
  }

  it("is refused when a download is past the limit, whether or not the server says so", async () => {
    const location = server.publish(LINES).url;
    await withEnv({ PULUMI_PRIVATE_CLOUD_MAX_IMAGE_GIB: "0.0001" }, async () => {
      await assert.rejects(peekImage({ location }, operation()), /is larger than/);
      await assert.rejects(fetched({ location }), /is larger than/);
      const endless = server.publish("", { intercept: (_, response) => (response.write(LINES), true) });
      await assert.rejects(fetched({ location: endless.url }), /is larger than/);
      assert.deepEqual(cachedFiles(/partial/), []);
    });
  });

  describe("under xz with a SHA-256 check", () => {
    const xz = (...options: string[]) =>
      execFileSync("xz", ["-0", "--check=sha256", ...options], { input: LINES });

    it("may have any number of blocks and streams", async () => {
      const empty = execFileSync("xz", ["--check=sha256"], { input: "" });
      const streams = [
        xz(),
        xz("--block-size=30001"),
        empty,
        fixture("lines.xz"),
        xz("-T2", "--block-size=65536"),
      ];
      const location = localFile(Buffer.concat(streams));
      assert.equal((await peekImage({ location }, operation())).format, "raw");
      assert.ok((await fetched({ location })).bytes.equals(Buffer.concat([LINES, LINES, LINES, LINES])));
    });

    it("is refused when the check does not match", async () => {
      const packed = xz();
      const at = packed.indexOf(Buffer.from(digestOf(LINES), "hex"));
      assert.ok(at > 0);
      packed[at] ^= 1;
      await assert.rejects(fetched({ location: localFile(packed) }), /as xz: it is corrupt/);
    });

    it("says which options are not supported", async () => {
      await assert.rejects(
        fetched({ location: localFile(xz("--delta", "--lzma2=preset=0")) }),
        /delta filter.*decompress it yourself/,
      );
    });
  });

  it("stays compressed where the source is to be taken verbatim", async () => {
    const [packed] = samples.gzip;
    const source = { location: server.publish(packed).url, checksum: digestOf(packed) };
    assert.ok((await fetched(source)).bytes.equals(LINES));
    assert.ok((await fetched({ ...source, verbatim: true })).bytes.equals(packed));
  });

  it("is refused when it is a page, a pointer, an archive or nothing", async () => {
    const impostors: [Buffer | string, RegExp][] = [
      ["\ufeff\n <!DOCTYPE html><title>Log in</title>", /is an HTML or XML page/],
      [gzipSync("<html>"), /is an HTML or XML page/],
      ['<?xml version="1.0"?><ListBucketResult/>', /is an HTML or XML page/],
      ["version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
      [`${"\0".repeat(257)}ustar`, /is an archive/],
      ["QFI\xfb\0\0\0\x03", /ends in the middle of its qcow2 header/],
      ["", /is empty/],
    ];
    for (const [content, reason] of impostors) {
      const bytes =
        typeof content === "string" && content.startsWith("QFI") ? Buffer.from(content, "latin1") : content;
      await assert.rejects(fetched({ location: server.publish(bytes).url }), reason);
    }
    assert.deepEqual(cachedFiles(/image|partial/), []);
  });

  it("is identified or refused with a reason, whatever follows a format's first bytes", () => {
    const magic = fc.constantFrom("QFI\xfb", "KDMV", "conectix", "vhdxfile", "#\n", "");
    const check = (start: string, rest: Uint8Array) => {
      try {
        assert.ok(identify(Buffer.concat([Buffer.from(start, "latin1"), rest]), undefined, "x").format);
      } catch (error) {
        assert.ok(error instanceof SourceError, error);
      }
    };
    fc.assert(fc.property(magic, fc.uint8Array({ maxLength: 700, size: "max" }), check), { seed: 1 });
  });
});
