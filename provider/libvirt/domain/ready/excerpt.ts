/** The end of a guest's output, made fit for an error. */
import { spellingsOf } from "../../../formats/escapes";
import type { Operation } from "../../../lifecycle/operation";
import { textsIn } from "../../../lifecycle/paths";
import { decoded } from "../../../lifecycle/redactor";

const SHOWN_LINES = 25;
/** Stands for "[secret]" until the end, since that word may be part of a secret too. No printable line holds it. */
const MARKER = "\0";

/** Secrets that the guest makes itself, or that the program did not mark. */
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g;
const RANDOM_PASSWORDS = /(?<='random' passwords\n)(\S+:\S+(\n|$))+/g;
const LABELLED = /(?<=(passw(or)?d|passphrase|secret|token)\w{0,20}["']? ?[=:] {0,4})\S+/gi;
/** Ignition prints its whole config when it fails, with each file in one of these. */
const DATA_URL = /\bdata:[\w/;=+-]*,[^\s"]+/g;

/** What stands between quotes, spaces and the like, and the runs of letters and digits in it. */
const WORD = /[^\s"'`=:,;()[\]{}<>]{6,}/g;
const PART = /[\p{L}\p{N}]{6,}/gu;
const BASE64 = /[A-Za-z0-9+/]{12,}/g;

const piecesOf = (text: string) => [...(text.match(WORD) ?? []), ...(text.match(PART) ?? [])];

/** A guest prints one value out of a secret script or file, which no search for the whole secret would find. */
function secretTexts(operation: Pick<Operation, "isSecret">, inputs: unknown): string {
  const secrets = textsIn(inputs).filter((text) => operation.isSecret(text));
  const decodings = (text: string) =>
    (text.match(BASE64) ?? []).map((part) => Buffer.from(part, "base64").toString());
  return secrets.flatMap((text) => [...spellingsOf(text), decoded(text), ...decodings(text)]).join("\n");
}

export function excerptOf(lines: string[], operation: Pick<Operation, "isSecret">, inputs: unknown): string {
  const secretPieces = new Set(piecesOf(secretTexts(operation, inputs)));
  const isSecret = (word: string) => piecesOf(word).some((piece) => secretPieces.has(piece));
  return lines
    .join("\n")
    .replace(PRIVATE_KEY, MARKER)
    .replace(RANDOM_PASSWORDS, `${MARKER}\n`)
    .replace(LABELLED, MARKER)
    .replace(DATA_URL, MARKER)
    .replace(WORD, (word) => (isSecret(word) ? MARKER : word))
    .replaceAll(MARKER, "[secret]")
    .trimEnd()
    .split("\n")
    .slice(-SHOWN_LINES)
    .map((line) => `  ${line}`)
    .join("\n");
}
