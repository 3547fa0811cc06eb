/** Digests, and the files in which publishers list them. */
import { createHash, type Hash } from "node:crypto";
import { decodeText } from "../formats/text";

export type Algorithm = "md5" | "sha256" | "sha512";

export interface Digest {
  algorithm: Algorithm;
  /** In lower case. */
  hex: string;
}

export type Digests = Partial<Record<Algorithm, string>>;

const BY_LENGTH: Record<number, Algorithm> = { 32: "md5", 64: "sha256", 128: "sha512" };

export const formatDigest = ({ algorithm, hex }: Digest): string => `${algorithm}:${hex}`;

/** Reads `HEX` or `sha256:HEX`. A label that does not fit the length makes it no digest. */
export function parseDigest(text: string): Digest | undefined {
  const [, label, hex = ""] = /^(?:([\w-]+):)?([0-9a-f]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const algorithm = BY_LENGTH[hex.length];
  const named = label?.replace(/^sha2?-/, "sha") ?? algorithm;
  return algorithm && named === algorithm ? { algorithm, hex } : undefined;
}

interface Listed {
  digest: Digest;
  /** Empty where the line holds a digest alone. */
  name: string;
}

function parseLine(line: string): Listed[] {
  // GNU tools start a line with a backslash when they have escaped the name.
  const escaped = line.startsWith("\\");
  const text = escaped ? line.slice(1) : line;
  const bsd = /^([\w-]+) ?\((.*)\) ?= ?([0-9a-f]+)$/i.exec(text);
  const gnu = /^([0-9a-f]+)(?:[ \t]+\*?(.*))?$/i.exec(text);
  const digest = parseDigest(bsd ? `${bsd[1]}:${bsd[3]}` : (gnu?.[1] ?? ""));
  const name = (bsd ?? gnu)?.[2] ?? "";
  const unescape = (_: string, letter: string) => (letter === "n" ? "\n" : letter);
  return digest ? [{ digest, name: escaped ? name.replace(/\\(.)/g, unescape) : name }] : [];
}

/** How many segments, counted from the end, two paths share. */
function sharedSegments(a: string, b: string): number {
  const segmentsOf = (path: string) => path.normalize().split("/").reverse();
  const [ours, theirs] = [segmentsOf(a), segmentsOf(b)];
  const first = ours.findIndex((segment, index) => segment !== theirs[index]);
  return first < 0 ? ours.length : first;
}

/** The strongest digests that a GNU or BSD checksum file gives for `path`. Two or more contradict each other. */
export function listedDigests(file: Buffer, path: string): Digest[] {
  const lines = decodeText(file).split(/[\r\n]+/);
  const listed = lines.flatMap((line) => parseLine(line.trim()));
  const unnamed = listed.every(({ name }) => name === "" || name === "-");
  const scored = listed.map(({ digest, name }) => ({
    digest,
    score: unnamed ? 1 : sharedSegments(name, path),
  }));
  const best = scored.reduce((most, { score }) => Math.max(most, score), 1);
  const matches = scored.filter(({ score }) => score === best).map(({ digest }) => digest);
  const longest = matches.reduce((most, { hex }) => Math.max(most, hex.length), 0);
  const strongest = matches.filter(({ hex }) => hex.length === longest);
  return [...new Map(strongest.map((digest) => [digest.hex, digest])).values()];
}

/** Computes SHA-256, which names content, and perhaps another digest in the same pass. */
export class Hasher {
  private readonly sha256 = createHash("sha256");
  private readonly other?: [Algorithm, Hash];

  constructor(also?: Algorithm) {
    if (also && also !== "sha256") this.other = [also, createHash(also)];
  }

  update(bytes: Uint8Array): void {
    this.sha256.update(bytes);
    this.other?.[1].update(bytes);
  }

  finish(): Digests & { sha256: string } {
    const other = this.other && { [this.other[0]]: this.other[1].digest("hex") };
    return { ...other, sha256: this.sha256.digest("hex") };
  }
}
