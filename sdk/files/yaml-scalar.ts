/** What an unquoted word means to PyYAML, which is the reader in Heat and Salt. Dates stay text. */

export type ScalarType = "null" | "bool" | "int" | "float" | "str";

/** These are narrower than YAML 1.1 as written, and than the `yaml` library: `y`, `1e3` and `09` are text. */
const PATTERNS: [ScalarType, RegExp][] = [
  ["null", /^(~|null|Null|NULL|)$/],
  ["bool", /^([Yy]es|YES|[Nn]o|NO|[Tt]rue|TRUE|[Ff]alse|FALSE|[Oo]n|ON|[Oo]ff|OFF)$/],
  ["int", /^[-+]?(0b[01_]+|0[0-7_]*|0x[\da-fA-F_]+|[1-9][\d_]*(:[0-5]?\d)*)$/],
  ["float", /^([-+]?\d[\d_]*\.|\.\d)[\d_]*([eE][-+]\d+)?$/],
  ["float", /^([-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/],
];

export function typeOfWord(word: string, isJson: boolean): ScalarType {
  if (isJson && /^-?\d.*[.e]/i.test(word)) return "float";
  return PATTERNS.find(([, pattern]) => pattern.test(word))?.[0] ?? "str";
}

const digitsOf = (word: string) => word.replace(/^[-+]|_/g, "").toLowerCase();

export function integerOf(word: string): bigint {
  const places = digitsOf(word)
    .replace(/^0(?=\d)/, "0o")
    .split(":");
  const size = places.reduce((sum, place) => sum * 60n + BigInt(place), 0n);
  return word.startsWith("-") ? -size : size;
}

function floatOf(word: string): number {
  const places = digitsOf(word).replace(".inf", "Infinity").split(":");
  const size = places.reduce((sum, place) => sum * 60 + Number(place), 0);
  return word.startsWith("-") ? -size : size;
}

export function scalarValue(word: string, type: ScalarType): string | number | boolean | null {
  switch (type) {
    case "null":
      return null;
    case "bool":
      return /^(yes|true|on)$/i.test(word);
    case "int":
      return Number(integerOf(word));
    case "float":
      return floatOf(word);
    case "str":
      return word;
  }
}
