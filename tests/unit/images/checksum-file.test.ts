import assert from "node:assert/strict";
import { decodeText } from "../../../provider/formats/text";
import { listedDigest } from "../../../provider/images/checksum-file";

const [A, B] = ["a1".repeat(32), "b2".repeat(32)];
const [MD5, SHA1] = [B.slice(32), B.slice(24)];

function listed(text: string | Buffer, path = "/v1/disk.img") {
  const found = listedDigest(decodeText(Buffer.from(text)), path);
  return "problem" in found ? found.problem : found.hex;
}

describe("a checksum file", () => {
  const gnu = `${B}  other-disk.img\n${A}  disk.img\n${B}  disk.img.xz\n`;
  const forms = {
    "GNU text": gnu,
    "GNU binary": `${B} *other.img\n${A} *disk.img`,
    "relative paths": `${B}  ./other.img\n${A}  ./disk.img\n`,
    "Windows paths": `${B} *.\\other.img\r\n${A} *.\\disk.img\r\n`,
    BSD: `SHA256 (other.img) = ${B}\nSHA256 (disk.img) = ${A.toUpperCase()}\n`,
    OpenSSL: `SHA2-256(disk.img)= ${A}\n`,
    "a signed message": `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n# disk.img: 9 bytes\nSHA256 (disk.img) = ${A}\n-----BEGIN PGP SIGNATURE-----\n`,
    "a digest alone": `${A}\n`,
    "the digest of standard input": `${A}  -\n`,
    "CRLF and a byte order mark": `\ufeff${A}  disk.img\r\n${B}  x\r\n`,
    "UTF-16": Buffer.from(`\ufeff${gnu}`, "utf16le"),
    "one name in several folders": `${B}  v2/disk.img\n${A}  v1/disk.img\n`,
    "the name first": `other.img: ${B}\ndisk.img: ${A}\n`,
    "the algorithm first": `sha256:${B}  other.img\nsha256:${A}  disk.img\n`,
    "several algorithms": `MD5 (disk.img) = ${MD5}\nSHA256 (disk.img) = ${A}\nSHA3-256 (disk.img) = ${B}`,
    "several algorithms in GNU lines": `${MD5}  disk.img\n${SHA1}  disk.img\n${A}  disk.img\n`,
    "several algorithms and no name": `MD5: ${MD5}\nSHA-1: ${SHA1}\nSHA-256: ${A}\n`,
    "several algorithms under headings": `# BLAKE2B HASH\n${B}${B}  disk.img\n# SHA256 HASH\n${A}  disk.img\n`,
    "only the dated file behind the link": `${A}  disk-Build3.14.img\n`,
    "only a file of another name": `# x: 9 bytes\nMD5 (x.qcow2) = ${MD5}\nSHA256 (x.qcow2) = ${A}\n`,
    "the dated file among others": `${A}  disk-20250101.0.img\n${B}  disk-20250101.0.img.xz\n${B}  disk-arm64-20250101.0.img\n`,
    "the link and the dated file": `${B}  disk-1.img\n${A}  disk.img\n`,
  };
  for (const [form, text] of Object.entries(forms))
    it(`is read with ${form}`, () => assert.equal(listed(text), A));

  it("finds the dated file behind a link that says latest", () => {
    assert.equal(
      listed(
        `${A}  os-9-20250101.0.x86_64.img\n${B}  os-10-20250101.0.x86_64.img`,
        "/os-9-latest.x86_64.img",
      ),
      A,
    );
  });

  it("finds names with spaces, accents and escapes", () => {
    assert.equal(listed(`${B}  x\n${A}  my disque\u0301 (1).img`, "/my disqu\u00e9 (1).img"), A);
    assert.equal(listed(`${B}  x\n\\${A}  a\\\\b.img`, "/a\\b.img"), A);
  });

  const refused: Record<string, [string | Buffer, RegExp]> = {
    "two lines that disagree": [`${A}  disk.img\n${B}  disk.img\n`, /gives different digests for disk.img/],
    "two builds": [
      `${A}  disk-1.img\n${B}  x.iso\n${B}  disk-2.img\n`,
      /no line for disk.img, but lists disk-1.img, disk-2.img\. /,
    ],
    "other files": [[..."abcde"].map((name) => `${A}  ${name}\n`).join(""), /lists a, b, c and 2 more/],
    "only other algorithms": [
      `SHA1 (disk.img) = ${SHA1}\n`,
      /no MD5, SHA-256 or SHA-512 for disk.img, only SHA1/,
    ],
    "a web page": ["<!DOCTYPE html><p>Log in", /is an HTML or XML page/],
    "a signature alone": ["-----BEGIN PGP SIGNATURE-----\n", /is a signature/],
    "UTF-16 without its mark": [Buffer.from(gnu, "utf16le"), /not UTF-8/],
    nothing: ["", /has no line such as/],
  };
  for (const [form, [text, cause]] of Object.entries(refused))
    it(`is refused with ${form}`, () => assert.match(listed(text), cause));
});
