/** Digests: how they are written, and how they are computed. */
import { createHash, type Hash } from "node:crypto";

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
