/** What the seed's inputs may hold. Bootstrap and NovaServer share some of it. */

import { createPrivateKey } from "node:crypto";
import { posix } from "node:path";
import { z } from "zod";
import { encodingProblem } from "../formats/text";
import { childrenOf, type Path } from "../lifecycle/paths";
import { ignitionProblem } from "./ignition";
import { userDataProblem, yamlMapProblem } from "./text";

const LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
const ACCOUNT = "[A-Za-z_][A-Za-z0-9_.-]{0,31}";
const PUBLIC_KEY = /(^|\s)(ssh|ecdsa|sk)-\S+\s+[A-Za-z0-9+/]+=*(\s|$)/;

export const DEFAULT_KEY_BITS = 2048;

/** Valid as numbers, but far likelier to be octal digits that were written without `0o`. */
const MISTAKEN_MODES = [400, 440, 444, 500];

/** The keys in the text of a `.pub` or `authorized_keys` file. */
export function keyLines(text: string): string[] {
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  return lines.filter((line) => line !== "" && !line.startsWith("#"));
}

export function isRsaPrivateKey(pem: string): boolean {
  try {
    return createPrivateKey({ key: pem.trim(), passphrase: "" }).asymmetricKeyType === "rsa";
  } catch {
    return false;
  }
}

function isFilePath(path: string): boolean {
  const names = path.split("/");
  const fits = names.every((name) => Buffer.byteLength(name) <= 255);
  return posix.isAbsolute(path) && fits && !/\p{Cc}|\/\.?$/u.test(path) && !names.includes("..");
}

function isMode(mode: string | number): boolean {
  if (typeof mode === "string") return /^(0o?)?[0-7]{3,4}$/.test(mode);
  return Number.isInteger(mode) && mode >= 0 && mode <= 0o777 && !MISTAKEN_MODES.includes(mode);
}

/** `readFileSync(path, "utf8")` gives no sign that a file was in another encoding, but for what it leaves in the text. */
function refuseLostCharacters(value: unknown, context: z.RefinementCtx, path: Path = []): void {
  const message = typeof value === "string" ? encodingProblem(value) : undefined;
  if (message) context.addIssue({ code: "custom", message, path: [...path] });
  for (const [key, child] of childrenOf(value)) refuseLostCharacters(child, context, [...path, key]);
}

/** A file or a script for the guest. */
export const guestText = z.string().superRefine(refuseLostCharacters);
const mapping = z.record(z.string(), z.unknown()).superRefine(refuseLostCharacters);

function textOrMapping(problemOf: (text: string) => string | undefined) {
  return z.union([z.string(), mapping]).superRefine((value, context) => {
    const message = typeof value === "string" ? problemOf(value) : undefined;
    if (message) context.addIssue({ code: "custom", message });
  });
}

export const userData = textOrMapping(userDataProblem);

export const ignition = z.union([z.string(), mapping]).superRefine((value, context) => {
  const message = ignitionProblem(value);
  if (message) context.addIssue({ code: "custom", message });
});

export const sshKey = z
  .string()
  .refine((text) => keyLines(text).length > 0 && keyLines(text).every((line) => PUBLIC_KEY.test(line)), {
    error:
      'is not an SSH public key. Give the text of a .pub file, such as "ssh-ed25519 AAAA…", not its path or the private key.',
  });

export const file = z.strictObject({
  path: z
    .string()
    .refine(
      isFilePath,
      'must be the absolute path of a file, such as "/etc/motd", with no ".." or control character.',
    ),
  content: guestText,
  mode: z
    .union([z.string(), z.number()])
    .refine(isMode, 'must be octal digits in quotes, such as "0644".')
    .optional(),
  owner: z
    .string()
    .regex(new RegExp(`^${ACCOUNT}(:${ACCOUNT})?$`), 'must be "user" or "user:group", by name.')
    .optional(),
});

export const saltMinion = z.strictObject({
  master: z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]),
  id: z.string().min(1).optional(),
  config: mapping.optional(),
  privateKey: z
    .string()
    .refine(
      isRsaPrivateKey,
      "is not an RSA private key in PEM without a passphrase. Leave it out to have one made.",
    )
    .optional(),
  keySizeBits: z.int().min(2048).max(8192).optional(),
  install: z.union([z.boolean(), guestText.min(1)]).optional(),
});

export const cloudInit = z.strictObject({
  enabled: z.boolean().optional(),
  datasource: z.enum(["configdrive", "nocloud"]).optional(),
  userData: userData.optional(),
  vendorData: userData.optional(),
  metaData: mapping.optional(),
  networkData: z
    .looseObject({ links: z.array(mapping).optional(), networks: z.array(mapping).optional() })
    .optional(),
  networkConfig: textOrMapping(yamlMapProblem).optional(),
});

export const hostname = z
  .string()
  .regex(
    new RegExp(`^(?=.{1,253}$)${LABEL}(\\.${LABEL})*$`),
    'must be letters, digits and hyphens, at most 63 between dots, such as "web1" or "web1.example.org".',
  );

export const user = z
  .string()
  .regex(new RegExp(`^${ACCOUNT}$`), 'must be an account name of at most 32 characters, such as "deploy".');

export type CloudInit = z.infer<typeof cloudInit>;
export type SaltMinion = z.infer<typeof saltMinion>;
