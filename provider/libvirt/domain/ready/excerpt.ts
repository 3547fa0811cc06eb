/** The end of a guest's output, made fit for an error. */
import { spellingsOf } from "../../../formats/escapes";
import type { Operation } from "../../../lifecycle/operation";
import { textsIn } from "../../../lifecycle/paths";
import { decoded } from "../../../lifecycle/redactor";

const SHOWN_LINES = 25;
const HIDDEN = "[secret]";

/** Secrets that the guest makes itself, or that the program did not mark. */
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g;
const RANDOM_PASSWORDS = /(?<='random' passwords\n)(\S+:\S+(\n|$))+/g;
const LABELLED = /(?<=(passw(or)?d|passphrase|secret|token)\w{0,20}["']? ?[=:] {0,4})\S+/gi;
/** Ignition prints its whole config when it fails, with each file in one of these. */
const DATA_URL = /\bdata:[\w/;=+-]*,[^\s"]+/g;

const WORD = /[^\s"'`=:,;()[\]{}<>]{6,}/g;
const BASE64 = /[A-Za-z0-9+/]{12,}/g;

/** A guest prints one value out of a secret script or file, which no search for the whole secret would find. */
function secretTexts(operation: Pick<Operation, "isSecret">, inputs: unknown): string {
  const secrets = textsIn(inputs).filter((text) => operation.isSecret(text));
  const decodings = (text: string) =>
    (text.match(BASE64) ?? []).map((part) => Buffer.from(part, "base64").toString());
  return secrets.flatMap((text) => [...spellingsOf(text), decoded(text), ...decodings(text)]).join("\n");
}

export function excerptOf(lines: string[], operation: Pick<Operation, "isSecret">, inputs: unknown): string {
  const secrets = secretTexts(operation, inputs);
  const secretWords = new Set(secrets.match(WORD));
  const isSecret = (word: string) => secretWords.has(word) || secretWords.has(word.replace(/[.!?]+$/, ""));
  return lines
    .join("\n")
    .replace(PRIVATE_KEY, HIDDEN)
    .replace(RANDOM_PASSWORDS, `${HIDDEN}\n`)
    .replace(LABELLED, HIDDEN)
    .replace(DATA_URL, HIDDEN)
    .replace(WORD, (word, at: number, all: string) =>
      (all[at - 1] === "[" && word === "secret") || !isSecret(word) ? word : HIDDEN,
    )
    .trimEnd()
    .split("\n")
    .slice(-SHOWN_LINES)
    .map((line) => `  ${line}`)
    .join("\n");
}
