/** Checks the OpenPGP signature of a checksum file. */
import { readFile } from "node:fs/promises";
import type { Key, VerifyMessageResult } from "openpgp" with { "resolution-mode": "import" };
import { decodeText, MAX_FILE_BYTES, normalizeText, tooLarge } from "../formats/text";
import { openpgp } from "../libraries";
import { InputError, messageOf } from "../lifecycle/errors";
import { findLocal } from "./local";

const KEY = ["checksumSignature", "key"];
const EXPORT = "Give what `gpg --export --armor` writes, or the path of such a file.";

/** The library reads only the first block of a text, and keys are often joined with `cat`. */
function armoredBlocks(text: string, kind: string): string[] {
  // A block that is pasted from a web page into a program has no-break spaces and is indented.
  const lines = normalizeText(text).replaceAll("\u00a0", " ").split("\n");
  const unindented = lines.map((line) => line.trim()).join("\n");
  const blocks = unindented.split(`-----BEGIN PGP ${kind}-----`).slice(1);
  return blocks.map((block) => `-----BEGIN PGP ${kind}-----${block}`);
}

async function keyBytes(key: string): Promise<Buffer> {
  if (/-----BEGIN|\n/.test(key)) return Buffer.from(key);
  const { path, sizeBytes } = await findLocal(key);
  if (sizeBytes > MAX_FILE_BYTES) throw new Error(tooLarge(key));
  return readFile(path);
}

/** @param key Armored text, or the path of a file that is armored or binary. Either may hold many keys. */
export async function readKeys(key: string): Promise<Key[]> {
  const binaryKeys = await keyBytes(key).catch((error: unknown) => {
    throw new InputError(KEY, messageOf(error));
  });
  const text = decodeText(binaryKeys);
  if (text.includes("PRIVATE KEY BLOCK")) throw new InputError(KEY, `is a private key. ${EXPORT}`);
  const blocks = armoredBlocks(text, "PUBLIC KEY BLOCK");
  try {
    if (blocks.length === 0) return await openpgp().readKeys({ binaryKeys });
    return (await Promise.all(blocks.map((armoredKeys) => openpgp().readKeys({ armoredKeys })))).flat();
  } catch (error) {
    throw new InputError(KEY, `is not an OpenPGP public key (${messageOf(error)}). ${EXPORT}`);
  }
}

/** Publishers sign with an old key and a new one while they change over, so one good signature is enough. */
async function requireOneGood(signatures: VerifyMessageResult["signatures"], keys: Key[]): Promise<void> {
  const results = await Promise.allSettled(signatures.map(({ verified }) => verified));
  if (results.some(({ status }) => status === "fulfilled")) return;
  const index = signatures.findIndex(({ keyID }) => keys.some((key) => key.getKeys(keyID).length > 0));
  const result = results[index];
  if (result?.status === "rejected") throw result.reason;
  const signers = signatures.map(({ keyID }) => keyID.toHex().toUpperCase());
  throw new Error(
    signers.length > 0
      ? `it is signed by ${signers.join(" and ")}, which is not in key`
      : "it has no signature",
  );
}

async function verifyDetached(
  file: Buffer,
  binarySignature: Buffer,
  verificationKeys: Key[],
): Promise<string> {
  const { createMessage, readSignature, verify } = openpgp();
  const blocks = armoredBlocks(decodeText(binarySignature), "SIGNATURE");
  const reading =
    blocks.length > 0
      ? blocks.map((armoredSignature) => readSignature({ armoredSignature }))
      : [readSignature({ binarySignature })];
  const signatures = await Promise.all(reading).catch((error: unknown) => {
    throw new Error(`url does not give an OpenPGP signature (${messageOf(error)})`);
  });
  const check = async (signature: (typeof signatures)[number]) => {
    const message = await createMessage({ binary: file });
    return (await verify({ message, signature, verificationKeys, format: "binary" })).signatures;
  };
  const found = await Promise.all(signatures.map(check));
  await requireOneGood(found.flat(), verificationKeys);
  return decodeText(file);
}

async function verifyCleartext(file: Buffer, verificationKeys: Key[]): Promise<string> {
  const text = normalizeText(decodeText(file));
  const start = text.indexOf("-----BEGIN PGP SIGNED MESSAGE-----");
  if (start < 0) throw new Error("it holds no signature. Set url to that of its .sign, .gpg or .asc file");
  const message = await openpgp().readCleartextMessage({ cleartextMessage: text.slice(start) });
  const { data, signatures } = await openpgp().verify({ message, verificationKeys });
  await requireOneGood(signatures, verificationKeys);
  return data;
}

/**
 * The part of the file that one of the keys has signed. Anyone could have added the text around a signed message.
 * @param label The file, as messages name it.
 */
export async function signedText(
  file: Buffer,
  signature: Buffer | undefined,
  key: string,
  label: string,
): Promise<string> {
  const keys = await readKeys(key);
  try {
    return await (signature ? verifyDetached(file, signature, keys) : verifyCleartext(file, keys));
  } catch (error) {
    throw new InputError(
      "checksumSignature",
      `${label} is not trusted: ${messageOf(error).replace(/\.$/, "")}. Compare the key and the URLs with what the publisher gives.`,
    );
  }
}
