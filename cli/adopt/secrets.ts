/** Tells which values may be secret. It would rather take too many. */
import type { Values } from "../../provider/lifecycle/fields";
import { childrenOf, isRecord } from "../../provider/lifecycle/paths";
import { Reference, Secret } from "./kind";

const WORD = String.raw`(?:pass(?!through|ive)|pwd|secret|token|credential|authorization|(?:api|access|private|license|signing|encryption)[_.-]?key)`;
const SECRET_NAME = new RegExp(String.raw`${WORD}|(^|[_.-])(key|pw|pin|dsn|auth|salt)$`, "i");
/** A private key, a URL with a password, or a password's hash. */
const SECRET_FORM = /PRIVATE KEY|:\/\/[^\s/@:]{0,200}:[^\s/@$]{1,200}@|\$(?:[1256y]|2[aby])\$[\w./]{2}/;
/** Such as `password: X`, `TOKEN=X` or `--requirepass X`. */
const ASSIGNMENT = new RegExp(
  String.raw`(?:${WORD}\w{0,40}["']?[ \t]{0,9}[=:]|--[\w-]{0,40}${WORD}[\w-]{0,40} )[ \t]{0,9}["']?([^\s"']+)`,
  "gi",
);
/** It stands for a value, or is a switch. */
const NOT_A_VALUE = /^([$%{<]|__|(true|false|yes|no)$)/i;

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name);

/** @param placeholders Words that are replaced before the text is used. */
export function holdsSecret(text: string, placeholders: ReadonlySet<string> = new Set()): boolean {
  const values = [...text.matchAll(ASSIGNMENT)].map(([, value = ""]) => value);
  return (
    SECRET_FORM.test(text) || values.some((value) => !NOT_A_VALUE.test(value) && !placeholders.has(value))
  );
}

function marked(value: unknown, key: string | number): unknown {
  if (value instanceof Secret || value instanceof Reference) return value;
  if (value === undefined || value === "" || typeof value === "boolean") return value;
  if (typeof key === "string" && isSecretName(key)) return new Secret(value);
  if (typeof value === "string") return holdsSecret(value) ? new Secret(value) : value;
  if (isRecord(value))
    return Object.fromEntries(childrenOf(value).map(([name, child]) => [name, marked(child, name)]));
  if (!Array.isArray(value)) return value;
  // In a command, an option and its value are two words.
  const isCommand = value.every((word) => typeof word === "string");
  return isCommand && holdsSecret(value.join(" ")) ? new Secret(value) : value.map(marked);
}

/** A name is on view anyway, a pool's source only names its secret, and a stack's templates have been looked at in their own way. */
const NEVER_SECRET = ["name", "source", "template", "files"];

export function withSecretsMarked(inputs: Values): Values {
  const entries = Object.entries(inputs);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, NEVER_SECRET.includes(name) ? value : marked(value, name)]),
  );
}
