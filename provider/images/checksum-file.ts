/** Finds an image's digest in the file where its publisher lists it. */
import { posix } from "node:path";
import { hasLostCharacter, NOT_UTF8 } from "../formats/text";
import { type Digest, parseDigest } from "./checksum";

interface Line {
  hex: string;
  /** The algorithm, where the file names it. */
  label?: string;
  /** Empty where the line holds a digest alone. */
  name: string;
}

const MAX_LINE_LENGTH = 4096;
const MAX_NAMES_SHOWN = 3;

const HEX = "(?<hex>[0-9a-f]{32,128})";
const LABEL = String.raw`(?<label>(?:(?:md|sha|blake|sm|rmd|ripemd)-?\d|whirlpool)[\w/-]*)`;
const FORMS = [
  // BSD and OpenSSL: `SHA256 (name) = HEX`.
  String.raw`${LABEL}\s*\((?<name>.*)\)\s*=\s*${HEX}`,
  // GNU: `HEX  name`. Others put the algorithm in front, or leave the name out.
  String.raw`(?:${LABEL}[\s:=]+)?${HEX}(?:\s+\*?(?<name>.*))?`,
  // `name: HEX`.
  String.raw`(?<name>[^#\s]\S*?):?\s+(?:${LABEL}[\s:=]+)?${HEX}`,
].map((form) => new RegExp(`^${form}$`, "i"));
/** Gentoo's and Flatcar's `# SHA512 HASH`, or `SHA256:`. Length alone does not tell BLAKE2b from SHA-512. */
const HEADING = new RegExp(String.raw`^(?:#+\s*)?${LABEL}(?: hash| checksums?)?:?$`, "i");

function linesIn(text: string): Line[] {
  let heading: string | undefined;
  const unescape = (_: string, letter: string) => (letter === "n" ? "\n" : letter);
  return text.split(/[\r\n]+/).flatMap((untrimmed) => {
    if (untrimmed.length > MAX_LINE_LENGTH) return [];
    // GNU tools start a line with a backslash when they have escaped the name.
    const escaped = untrimmed.startsWith("\\");
    const line = untrimmed.slice(escaped ? 1 : 0).trim();
    heading = HEADING.exec(line)?.groups?.label ?? heading;
    const {
      hex,
      label = heading,
      name = "",
    } = FORMS.map((form) => form.exec(line)).find(Boolean)?.groups ?? {};
    if (hex === undefined) return [];
    const path = (escaped ? name.replace(/\\(.)/g, unescape) : name).replaceAll("\\", "/");
    return {
      hex,
      label: label?.replace(/sums?$/i, ""),
      name: path === "-" ? "" : posix.normalize(path).replace(/^\.$/, "").normalize(),
    };
  });
}

/** How many segments, counted from the end, two paths share. */
function sharedSegments(a: string, b: string): number {
  const theirs = b.split("/").reverse();
  const ours = a.split("/").reverse();
  const first = ours.findIndex((segment, index) => segment !== theirs[index]);
  return first < 0 ? ours.length : first;
}

/** Whether `name` is the link's name with a date or a build number, as `disk-Build3.14.img` is of `disk.img`. */
function isBuildOf(link: string, name: string): boolean {
  const wordsOf = (path: string) => posix.basename(path).split(/[-_.]/);
  const wanted = wordsOf(link).filter((word) => !/^(latest|current)$/i.test(word));
  const words = wordsOf(name);
  const isVersion = (word: string) => /^(build|snapshot|v|r)?\d[\dTZ]*$/i.test(word);
  return (
    wanted.every((word) => words.includes(word)) &&
    words.every((word) => wanted.includes(word) || isVersion(word))
  );
}

/** The lines with the image's name, or else those of the only file that can be meant. */
function linesFor(path: string, lines: Line[]): Line[] {
  const best = lines.reduce((most, { name }) => Math.max(most, name ? sharedSegments(name, path) : 0), 0);
  if (best > 0) return lines.filter(({ name }) => sharedSegments(name, path) === best);
  const candidates = [lines, lines.filter(({ name }) => isBuildOf(path, name))];
  return candidates.find((some) => new Set(some.map(({ name }) => name)).size === 1) ?? [];
}

function whyNoLine(text: string, lines: Line[], fileName: string): string {
  if (/^\s*<(!doctype|html|\?xml)/i.test(text))
    return "is an HTML or XML page. Give the URL of the file itself.";
  if (text.trimStart().startsWith("-----BEGIN PGP SIGNATURE"))
    return "is a signature. Give the URL of the file that it signs.";
  if (text.includes("\0") || lines.some(({ name }) => hasLostCharacter(name))) return NOT_UTF8;
  if (lines.length === 0)
    return "has no line such as `DIGEST  NAME` or `SHA256 (NAME) = DIGEST`. Is it the right URL?";
  const names = [...new Set(lines.map(({ name }) => name))];
  const builds = names.filter((name) => isBuildOf(fileName, name));
  const listed = builds.length > 0 ? builds : names;
  const more = listed.length > MAX_NAMES_SHOWN ? ` and ${listed.length - MAX_NAMES_SHOWN} more` : "";
  return (
    `has no line for ${fileName}, but lists ${listed.slice(0, MAX_NAMES_SHOWN).join(", ")}${more}. ` +
    "Give one of those as the location, or the digest itself as the checksum."
  );
}

/** The strongest digest that the file gives for `path`, or the rest of a sentence that says why there is none. */
export function listedDigest(text: string, path: string): Digest | { problem: string } {
  const fileName = posix.basename(path);
  const all = linesIn(text);
  const lines = linesFor(path.replaceAll("\\", "/").normalize(), all);
  if (lines.length === 0) return { problem: whyNoLine(text, all, fileName) };
  const digests = lines.flatMap(({ label, hex }) => parseDigest(label ? `${label}:${hex}` : hex) ?? []);
  const [strongest] = digests.sort((a, b) => b.hex.length - a.hex.length);
  if (!strongest) {
    const kinds = new Set(lines.map(({ label, hex }) => `${label ?? "a digest"} of ${hex.length} digits`));
    return {
      problem: `has no MD5, SHA-256 or SHA-512 for ${fileName}, only ${[...kinds].join(" and ")}. Give a file that has.`,
    };
  }
  const isContradicted = digests.some(
    ({ algorithm, hex }) => algorithm === strongest.algorithm && hex !== strongest.hex,
  );
  return isContradicted
    ? { problem: `gives different digests for ${fileName}. Give the digest itself instead.` }
    : strongest;
}
