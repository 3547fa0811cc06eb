/** Finds the digest that a source must have, and checks it. */
import type { Operation } from "../lifecycle/operation";
import { type Digest, type Digests, formatDigest, listedDigests, parseDigest } from "./checksum";
import { readStart } from "./http";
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

export async function expectedDigest(source: Source, operation: Operation): Promise<Digest | undefined> {
  const { checksum, location } = source;
  if (checksum === undefined) return undefined;
  if (!isUrl(checksum)) {
    const digest = parseDigest(checksum);
    if (!digest) throw new SourceError("The checksum is not an MD5, SHA-256 or SHA-512 digest in hex.");
    return digest;
  }
  const list = `The checksum file ${redactUrl(checksum)}`;
  const { bytes, complete } = await readStart(checksum, MAX_LIST_MIB * 2 ** 20, operation);
  if (!complete) throw new SourceError(`${list} is over ${MAX_LIST_MIB} MiB. Is it the right URL?`);
  const [digest, other] = listedDigests(bytes, publishedPath(location));
  if (digest && !other) return digest;
  const problem = other ? "gives different digests" : "has no MD5, SHA-256 or SHA-512 line";
  throw new SourceError(`${list} ${problem} for ${redactUrl(location)}. Give the digest itself instead.`);
}

export function verify(location: string, expected: Digest | undefined, actual: Digests): void {
  if (!expected || actual[expected.algorithm] === expected.hex) return;
  throw new ChecksumError(location, expected, actual[expected.algorithm]);
}
