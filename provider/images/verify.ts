/** Finds the digest that a source must have, and checks it. */
import { decodeText } from "../formats/text";
import type { Operation } from "../lifecycle/operation";
import { type Digest, type Digests, formatDigest, parseDigest } from "./checksum";
import { listedDigest } from "./checksum-file";
import { readStart } from "./http";
import { signedText } from "./openpgp";
import { isUrl, publishedPath, redactUrl, type Source, SourceError } from "./source";

const MAX_LIST_MIB = 16;

export class ChecksumError extends SourceError {
  constructor(location: string, expected: Digest, actual: string | undefined) {
    super(
      `${redactUrl(location)} does not match its checksum: expected ${formatDigest(expected)}, but it has ` +
        `${expected.algorithm}:${actual}. The checksum is that of the file as published, before any ` +
        "decompression. Correct it, or find out why the file has changed.",
    );
  }
}

async function readWhole(what: string, url: string, operation: Operation): Promise<Buffer> {
  const { bytes, complete } = await readStart(url, MAX_LIST_MIB * 2 ** 20, operation);
  if (!complete)
    throw new SourceError(`The ${what} ${redactUrl(url)} is over ${MAX_LIST_MIB} MiB. Is it the right URL?`);
  return bytes;
}

async function trustedText(url: string, signature: Source["checksumSignature"], operation: Operation) {
  const file = await readWhole("checksum file", url, operation);
  if (!signature) return decodeText(file);
  const { url: signatureUrl = url, key } = signature;
  const detached = signatureUrl === url ? undefined : await readWhole("signature", signatureUrl, operation);
  return signedText(file, detached, key, redactUrl(url));
}

export async function expectedDigest(source: Source, operation: Operation): Promise<Digest | undefined> {
  const { checksum, location } = source;
  if (checksum === undefined) return undefined;
  if (!isUrl(checksum)) {
    const digest = parseDigest(checksum);
    if (!digest) throw new SourceError("The checksum is not an MD5, SHA-256 or SHA-512 digest in hex.");
    return digest;
  }
  const listed = listedDigest(
    await trustedText(checksum, source.checksumSignature, operation),
    publishedPath(location),
  );
  if ("problem" in listed)
    throw new SourceError(`The checksum file ${redactUrl(checksum)} ${listed.problem}`);
  return listed;
}

export function verify(location: string, expected: Digest | undefined, actual: Digests): void {
  if (!expected || actual[expected.algorithm] === expected.hex) return;
  throw new ChecksumError(location, expected, actual[expected.algorithm]);
}
