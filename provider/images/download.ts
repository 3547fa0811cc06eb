/** Downloads a file into the cache, resuming where this run or an earlier one stopped. */
import { constants } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { z } from "zod";
import type { Operation } from "../lifecycle/operation";
import { withBytes } from "./bytes";
import { keyOf, leftoverFiles, readRecord, temporaryPath, writeRecord } from "./cache";
import { type Digest, Hasher } from "./checksum";
import { encodingSchema, isApplied } from "./encoding";
import { decompressToFile, hashFile, Writer } from "./files";
import { GrowingFile } from "./growing-file";
import { type FileResponse, get, TemporaryError, withRetries } from "./http";
import { meter, sizeLimit, TooLargeError } from "./size";
import { redactUrl, SourceError } from "./source";
import { verify } from "./verify";

export const versionSchema = z.object({
  validator: z.string().optional(),
  sizeBytes: z.number().optional(),
  encoding: encodingSchema.optional(),
});

/** What a server says of a file, by which a change to it shows. */
export type Version = z.infer<typeof versionSchema>;

export function isSameVersion(a: Version, b: Version): boolean {
  return a.validator === b.validator && a.sizeBytes === b.sizeBytes;
}

export interface Download {
  /** The caller's to move or remove. */
  path: string;
  sha256: string;
  version: Version;
}

/** A smaller file is not worth sending on before it is verified. */
const MIN_GROWING_BYTES = 16 * 2 ** 20;

class Transfer {
  length = 0;
  version: Version = {};
  hasher = new Hasher();
  /** The file has parts of more than one response. */
  resumed = false;
  private growing?: GrowingFile;

  constructor(
    private readonly url: string,
    private readonly expected: Digest | undefined,
    private readonly file: FileHandle,
    private readonly path: string,
    private readonly key: string,
    private readonly operation: Operation,
  ) {}

  private get versionKey(): string {
    return keyOf(this.key, "partial");
  }

  async loadPartialFile(): Promise<void> {
    this.version = (await readRecord(this.versionKey, versionSchema)) ?? {};
    this.hasher = new Hasher(this.expected?.algorithm);
    this.length = await hashFile(this.path, this.hasher, this.operation);
  }

  async restart(): Promise<void> {
    GrowingFile.end(this.key, "abandoned");
    await this.file.truncate(0);
    [this.length, this.resumed, this.hasher] = [0, false, new Hasher(this.expected?.algorithm)];
  }

  async attempt(): Promise<void> {
    const { validator } = this.version;
    // Without a validator or a checksum, nothing would show that the two parts are of different files.
    const resumable = this.length > 0 && (validator ?? this.expected) !== undefined;
    const range = { range: `bytes=${this.length}-`, ...(validator && { "if-range": validator }) };
    const response = await get(this.url, resumable ? range : {}, this.operation.signal);
    try {
      if (response.status === 200) {
        await this.restart();
        this.version = {
          validator: response.validator,
          sizeBytes: response.sizeBytes,
          encoding: response.encoding,
        };
        await writeRecord(this.versionKey, this.version);
        const { sizeBytes = 0, encoding } = response;
        if (sizeBytes >= MIN_GROWING_BYTES && !encoding)
          this.growing = GrowingFile.start(this.key, this.path, sizeBytes);
      } else if (this.isContinuedBy(response)) {
        this.resumed = true;
      } else {
        await this.restart();
        throw new TemporaryError("the server could not resume the download");
      }
      await this.receive(response);
    } finally {
      response.close();
    }
  }

  /** Undoes the server's encoding, unless the checksum is that of the bytes as they came. */
  async finish(decoded: string): Promise<Download> {
    const { url, path, expected, version, operation } = this;
    const { encoding } = version;
    const sent = this.hasher.finish();
    const isAsExpected = expected !== undefined && sent[expected.algorithm] === expected.hex;
    if (isAsExpected || !encoding || !(await withBytes(path, (body) => isApplied(encoding, url, body)))) {
      verify(url, expected, sent);
      await this.file.datasync();
      return { path, sha256: sent.sha256, version };
    }
    try {
      const digests = await withBytes(path, (body) =>
        decompressToFile(body, encoding, decoded, redactUrl(url), operation, expected?.algorithm),
      );
      verify(url, expected, digests);
      await rm(path);
      return { path: decoded, sha256: digests.sha256, version };
    } catch (error) {
      await rm(decoded, { force: true });
      throw error;
    }
  }

  private isContinuedBy({ status, offset, validator, sizeBytes, encoding }: FileResponse): boolean {
    const matches = <T>(known: T | undefined, now: T) => known === undefined || known === now;
    const same = matches(this.version.validator, validator) && matches(this.version.sizeBytes, sizeBytes);
    return (
      status === 206 &&
      offset === this.length &&
      sizeBytes !== undefined &&
      same &&
      encoding === this.version.encoding
    );
  }

  private async receive({ body, sizeBytes }: FileResponse): Promise<void> {
    const checkSize = sizeLimit(redactUrl(this.url));
    const show = meter(this.operation, "downloading", sizeBytes);
    const writer = new Writer(this.file, this.length, (bytes) => this.growing?.grew(bytes));
    checkSize(sizeBytes ?? 0);
    try {
      for await (const chunk of body) {
        checkSize((this.length += chunk.length));
        this.hasher.update(chunk);
        show(this.length);
        await writer.write(chunk);
      }
    } finally {
      await writer.flush();
    }
    if (this.length < (sizeBytes ?? 0)) throw new TemporaryError("the server sent only a part of the file");
  }
}

/** Call it with the lock on `key`. What it returns is whole and verified. */
export async function download(
  url: string,
  expected: Digest | undefined,
  key: string,
  operation: Operation,
): Promise<Download> {
  const path = temporaryPath(key, "partial");
  const [earlier, ...others] = await leftoverFiles(key, "partial");
  // It is renamed so that a run which had only stalled cannot take it for its own finished file.
  if (earlier) await rename(earlier, path).catch(() => undefined);
  others.push(...(await leftoverFiles(key, "decoded")));
  await Promise.all(others.map((other) => rm(other, { force: true })));

  const file = await open(path, constants.O_RDWR | constants.O_CREAT);
  const transfer = new Transfer(url, expected, file, path, key, operation);
  const complete = async (): Promise<Download> => {
    await withRetries(
      url,
      operation,
      () => transfer.attempt(),
      () => transfer.length,
    );
    try {
      return await transfer.finish(temporaryPath(key, "decoded"));
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      const { resumed } = transfer;
      await transfer.restart();
      if (!resumed || error instanceof TooLargeError) throw error;
      return complete();
    }
  };
  try {
    await transfer.loadPartialFile();
    return await complete();
  } catch (error) {
    const diskFailed = error instanceof Error && "syscall" in error;
    const isUseless = error instanceof TooLargeError || transfer.length === 0;
    if (diskFailed || isUseless) await rm(path, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}
