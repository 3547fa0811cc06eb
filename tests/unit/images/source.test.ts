import assert from "node:assert/strict";
import {
  checksumField,
  locationField,
  redactUrl,
  sameSource,
  urlCredentials,
} from "../../../provider/images";
import { parseDigest } from "../../../provider/images/checksum";

const [A, B] = ["a1".repeat(32), "b2".repeat(32)];

describe("a checksum", () => {
  it("is told by its length, in either case, with or without a label", () => {
    assert.deepEqual(parseDigest(A.toUpperCase()), { algorithm: "sha256", hex: A });
    assert.deepEqual(parseDigest(`SHA-256:${A}\n`), { algorithm: "sha256", hex: A });
    assert.equal(parseDigest(A.slice(32))?.algorithm, "md5");
    assert.equal(parseDigest(`sha512:${A}${B}`)?.algorithm, "sha512");
  });

  it("is refused with a wrong length, label or digit", () => {
    for (const text of [
      "",
      A.slice(1),
      A.slice(24),
      `md5:${A}`,
      `sha3:${A}`,
      `g${A.slice(1)}`,
      "ftp://x/SUMS",
    ]) {
      assert.equal(checksumField.safeParse(text).success, false, text);
    }
  });
});

describe("a source", () => {
  const same = (a: string, sumA: string | undefined, b: string, sumB = sumA) =>
    sameSource({ location: a, checksum: sumA }, { location: b, checksum: sumB });

  it("is the same when it moves with its checksum, is respelled, or has a new password", () => {
    assert.ok(same("http://a/x", A, "https://b/y", `sha256:${A.toUpperCase()}`));
    assert.ok(same("http://a/x", "http://a/SUMS", "http://mirror/x"));
    assert.ok(same("http://me:old@a/x", undefined, "HTTP://me:new@A:80/x"));
    assert.ok(same("./images/x", undefined, "images//x"));
    assert.ok(same("/images/a b", undefined, "file:///images/a%20b"));
  });

  const signatures = {
    S3: "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=N&X-Amz-Date=N&X-Amz-Signature=N&x-id=GetObject",
    "S3, version 2": "AWSAccessKeyId=N&Expires=N&Signature=N&x-amz-security-token=N",
    Swift: "temp_url_sig=N&temp_url_expires=N&temp_url_prefix=N",
    Azure: "sp=r&st=N&se=N&spr=https&sv=N&sr=b&skoid=N&sktid=N&skt=N&ske=N&sks=b&skv=N&ss=b&srt=o&sig=N",
    Google: "X-Goog-Credential=N&X-Goog-Date=N&X-Goog-Expires=N&X-Goog-Signature=N",
    "Google, version 2": "GoogleAccessId=N&Expires=N&Signature=N",
    CloudFront: "Policy=N&Signature=N&Key-Pair-Id=N",
    GitLab: "private_token=N",
    "a plain token": "token=N",
  };
  for (const [scheme, query] of Object.entries(signatures)) {
    it(`is the same with another signature of ${scheme}, unless the query names another file`, () => {
      const url = (n: number, rest = "", file = "x.img") =>
        `http://a/${file}?${rest}${query.replaceAll("=N", `=${n}`)}`;
      assert.ok(same(url(1), undefined, url(2)));
      assert.ok(same(url(1), undefined, "http://a/x.img"));
      assert.ok(same(url(1, "id=1&"), undefined, url(2, "id=1&")));
      assert.ok(same(url(1), url(1, "", "SHA256SUMS"), url(2), url(2, "", "SHA256SUMS")));
      for (const name of ["id", "versionId", "generation", "snapshot"])
        assert.ok(!same(url(1, `${name}=1&`), undefined, url(1, `${name}=2&`)));
    });
  }

  it("differs by a parameter that only resembles part of a signature", () => {
    for (const name of ["sv", "filename", "policy", "token"])
      assert.ok(!same(`http://a/get?${name}=1`, undefined, `http://a/get?${name}=2`), name);
  });

  it("differs by its location where there is no checksum, and by its checksum where there is", () => {
    assert.ok(!same("http://a/x", undefined, "http://b/x"));
    assert.ok(!same("http://a/x?v=1", undefined, "http://a/x?v=2"));
    assert.ok(!same("http://a/x", A, "http://a/x", B));
    assert.ok(!same("http://a/x", "http://a/SUMS", "http://a/y"));
    assert.ok(!same("http://a/1/x", "http://a/1/SUMS", "http://a/2/x", "http://a/2/SUMS"));
  });

  it("must be a path or an http, https or file URL", () => {
    for (const text of [
      "",
      "ftp://a/x",
      " http://a/x",
      "http://",
      "http://a:port/x",
      "file://host/x",
      "a\0b",
    ]) {
      assert.equal(locationField.safeParse(text).success, false, text);
    }
  });

  it("has its credentials found at any depth, and left out of messages", () => {
    const disks = [
      { image: "http://a/x" },
      { image: "http://me:p@ss@a/x", checksum: "http://a/SUMS?token=t" },
    ];
    assert.deepEqual(urlCredentials({ disks }), [
      ["disks", 1, "image"],
      ["disks", 1, "checksum"],
    ]);
    assert.equal(redactUrl("https://me:p@ss@a/x@1?token=t"), "https://a/x@1?…");
  });
});
