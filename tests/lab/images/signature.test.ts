import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fetched } from "../../process/images/fetching";
import { useGpg } from "../../support/gpg";
import { digestOf, localFile, rawImage, useEmptyCache, useImageServer } from "../../support/images";

describe("a checksum file's signature", () => {
  const server = useImageServer();
  useEmptyCache();
  const { gpg, home, newKey, armoredKey, sign } = useGpg();
  const [bytes, forged] = [rawImage(), rawImage()];
  const sums = `${digestOf(forged)} *other.img\n${digestOf(bytes)} *disk.img\n`;
  const fedora = `# disk.img: 100000 bytes\n- a dash \nSHA256 (disk.img) = ${digestOf(bytes)}\n`;
  const forgedLine = `SHA512 (disk.img) = ${digestOf(forged, "sha512")}\n`;
  let publisher: string, stranger: string, key: string;
  before(() => {
    publisher = newKey("publisher", "rsa2048");
    stranger = newKey("stranger");
    key = armoredKey(publisher);
  });

  const fetchWith = (
    file: string | Buffer,
    signature: string | Buffer | undefined,
    trusted = key,
    image = bytes,
  ) =>
    fetched({
      location: server.publish(image).url,
      checksum: server.publish(file).url,
      checksumSignature: { key: trusted, url: signature && server.publish(signature).url },
    });
  const assertTrusted = async (...given: Parameters<typeof fetchWith>) =>
    assert.ok((await fetchWith(...given)).bytes.equals(bytes));

  it("is checked in Debian's form: armored, in a file of its own", async () => {
    const file = `${digestOf(bytes, "sha512")}  disk.img\n`;
    await assertTrusted(file, sign(file, publisher, "--detach-sign", "--armor"));
    await assertTrusted(file, sign(file, publisher, "--detach-sign", "--armor", "--textmode"));
  });

  it("is checked in Ubuntu's form: binary or armored, and perhaps by two keys", async () => {
    const keyring = localFile(gpg(["--export", publisher]));
    for (const armor of [[], ["--armor"]])
      await assertTrusted(
        sums,
        sign(sums, stranger, "--local-user", publisher, "--detach-sign", ...armor),
        keyring,
      );
  });

  it("is checked in Fedora's form: around the text, with a file of many keys", async () => {
    const file = sign(fedora, publisher, "--clearsign");
    await assertTrusted(file, undefined, localFile(gpg(["--export", stranger, publisher])));
    await assertTrusted(
      `\ufeff${file.toString().replaceAll("\n", "\r\n")}`,
      undefined,
      armoredKey(stranger) + key,
    );
  });

  it("may be by a subkey, or by a key that has expired since", async () => {
    const past = ["--faked-system-time=20200101T000000!"];
    const old = newKey("old", "ed25519", past, "1y");
    gpg([...past, "--quick-add-key", old, "ed25519", "sign", "1y"]);
    await assertTrusted(sums, sign(sums, old, ...past, "--detach-sign"), armoredKey(old));
  });

  it("takes a key as people paste and save it", async () => {
    const signature = sign(sums, publisher, "--detach-sign");
    const saved = [
      `\ufeff${key.replaceAll("\n", "\r\n")}`,
      Buffer.from(`\ufeff${key}`, "utf16le"),
      `pub rsa2048\n\n${key}\n\n`,
    ];
    for (const form of [
      key.replace(/^/gm, "    ").replaceAll(" ", "\u00a0"),
      ...saved.map((one) => localFile(one)),
    ])
      await assertTrusted(sums, signature, form);
  });

  it("vouches for no text before, after or inside the armor of a signed message", async () => {
    const file = sign(fedora, publisher, "--clearsign").toString();
    const additions = [
      forgedLine + file,
      file + forgedLine,
      file + sign(forgedLine, stranger, "--clearsign").toString(),
      file.replace("BEGIN PGP SIGNATURE-----\n", `$&${forgedLine}`),
      file.replace(/Hash: .*\n/, `$&${forgedLine}`),
      file.replace(/Hash: .*\n/, `$&SHA512: ${digestOf(forged, "sha512")}\n`),
      file.replace("-----BEGIN PGP SIGNATURE", `${forgedLine}$&`),
    ];
    for (const text of additions)
      await assert.rejects(
        fetchWith(text, undefined, key, forged),
        /does not match its checksum|is not trusted/,
      );
    await assertTrusted(forgedLine + file + forgedLine, undefined);
  });

  it("is refused for other text, another key, a revoked key, SHA-1, or no signature at all", async () => {
    const revoked = newKey("revoked");
    const byRevoked = sign(sums, revoked, "--detach-sign");
    gpg(
      ["--import"],
      readFileSync(join(home(), "openpgp-revocs.d", `${revoked}.rev`), "utf8").replace(":-----", "-----"),
    );
    const cases: [Parameters<typeof fetchWith>, RegExp][] = [
      [[sums + forgedLine, sign(sums, publisher, "--detach-sign")], /did not match/],
      [
        [sums, sign(sums, stranger, "--detach-sign")],
        new RegExp(`signed by ${stranger.slice(-16)}, which is not in key`),
      ],
      [[sign(sums, stranger, "--clearsign"), undefined], /which is not in key/],
      [[sums, byRevoked, armoredKey(revoked)], /revoked/],
      [[sums, sign(sums, publisher, "--detach-sign", "--digest-algo=SHA1")], /SHA1/],
      [[sums, undefined], /holds no signature. Set url/],
      [[sums, "<html>Not found</html>"], /url does not give an OpenPGP signature/],
      [[sums, sign(fedora, publisher, "--sign")], /is not trusted/],
      [[sums, sign(fedora, publisher, "--clearsign")], /is not trusted/],
    ];
    for (const [given, reason] of cases) {
      await assert.rejects(fetchWith(...given), ({ message }) => {
        assert.match(message, /^checksumSignature: http\S+ is not trusted/);
        assert.match(message, reason);
        return true;
      });
    }
  });

  it("names what is wrong with a key", async () => {
    const cases: [string, RegExp][] = [
      [gpg(["--armor", "--export-secret-keys", stranger]).toString(), /key: is a private key/],
      ["keys/missing.asc", /key: There is no file keys\/missing.asc/],
      [localFile("<html>"), /key: is not an OpenPGP public key/],
      [localFile(""), /key: is not an OpenPGP public key/],
      [key.slice(0, 300), /key: is not an OpenPGP public key/],
    ];
    for (const [given, reason] of cases)
      await assert.rejects(fetchWith(sums, sign(sums, publisher, "--detach-sign"), given), reason);
  });
});
