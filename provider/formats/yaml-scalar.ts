/** What a plain (unquoted) scalar means to PyYAML, which is the reader in Heat and Salt. Dates stay text. */

export type ScalarType = "null" | "bool" | "int" | "float" | "str";

/** These are narrower than YAML 1.1 as written, and than the `yaml` library: `y`, `1e3` and `09` are text. */
const PATTERNS: [ScalarType, RegExp][] = [
  ["null", /^(~|null|Null|NULL|)$/],
  ["bool", /^([Yy]es|YES|[Nn]o|NO|[Tt]rue|TRUE|[Ff]alse|FALSE|[Oo]n|ON|[Oo]ff|OFF)$/],
  ["int", /^[-+]?(0b[01_]+|0[0-7_]*|0x[\da-fA-F_]+|[1-9][\d_]*(:[0-5]?\d)*)$/],
  ["float", /^([-+]?\d[\d_]*\.|\.\d)[\d_]*([eE][-+]\d+)?$/],
  ["float", /^([-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/],
];

export function typeOfPlainScalar(text: string, isJson: boolean): ScalarType {
  if (isJson && /^-?\d.*[.e]/i.test(text)) return "float";
  return PATTERNS.find(([, pattern]) => pattern.test(text))?.[0] ?? "str";
}

export function typeOfTag(tag: string): ScalarType | undefined {
  if (tag === "timestamp") return "str";
  return (["null", "bool", "int", "float", "str"] as const).find((type) => type === tag);
}

const digitsOf = (text: string) => text.replace(/^[-+]|_/g, "").toLowerCase();

export function integerOf(text: string): bigint {
  const parts = digitsOf(text)
    .replace(/^0(?=\d)/, "0o")
    .split(":");
  const size = parts.reduce((sum, part) => sum * 60n + BigInt(part), 0n);
  return text.startsWith("-") ? -size : size;
}

function floatOf(text: string): number {
  const parts = digitsOf(text).replace(".inf", "Infinity").split(":");
  const size = parts.reduce((sum, part) => sum * 60 + Number(part), 0);
  return text.startsWith("-") ? -size : size;
}

export function scalarValue(text: string, type: ScalarType): string | number | boolean | null {
  switch (type) {
    case "null":
      return null;
    case "bool":
      return /^(yes|true|on)$/i.test(text);
    case "int":
      return Number(integerOf(text));
    case "float":
      return floatOf(text);
    case "str":
      return text;
  }
}

/** A key as Python writes it in JSON. */
export function keyName(text: string, type: ScalarType): string {
  const value = scalarValue(text, type);
  return type === "float" && Number.isInteger(value) ? `${value}.0` : String(value);
}
