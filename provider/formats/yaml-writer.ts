/** Writes YAML that PyYAML, the reader in cloud-init and Salt, loads to the same values. */

import type { ScalarTag } from "yaml";
import { yaml } from "../libraries";

const PLAIN_WORD = /^[A-Za-z_/][\w./-]*$/;
const RESERVED_WORD = /^(y|n|yes|no|on|off|true|false|null)$/i;

function escaped(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  return hex.length > 4 ? `\\U${hex.padStart(8, "0")}` : `\\u${hex.padStart(4, "0")}`;
}

/** ASCII alone, since PyYAML refuses some characters and takes others for line breaks. */
function text(value: string): string {
  if (PLAIN_WORD.test(value) && !RESERVED_WORD.test(value)) return value;
  return JSON.stringify(value).replace(/[^ -~]/gu, escaped);
}

/** PyYAML takes `1e+21` for text: its floats need a dot. */
function number(value: number): string {
  if (Number.isNaN(value)) return ".nan";
  if (!Number.isFinite(value)) return value > 0 ? ".inf" : "-.inf";
  return String(value).replace(/^(-?\d)e/, "$1.0e");
}

/** Stands in for the library's own scalars, which it quotes by rules that are not quite PyYAML's. */
const scalar: ScalarTag = {
  tag: "tag:yaml.org,2002:str",
  default: true,
  identify: (value) => value === null || typeof value !== "object",
  resolve: (source) => source,
  stringify({ value }) {
    if (typeof value === "string") return text(value);
    return typeof value === "number" ? number(value) : JSON.stringify(value ?? null);
  },
};

export function toYaml(value: unknown): string {
  return yaml().stringify(value, {
    schema: "failsafe",
    customTags: (tags) => [...tags.filter((tag) => typeof tag !== "string" && tag.collection), scalar],
    aliasDuplicateObjects: false,
  });
}
