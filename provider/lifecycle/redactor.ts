/** Keeps secrets out of messages and errors, in each form in which they may be quoted. */
import { normalize, normalizeWithOrigins, spellingsOf } from "../formats/escapes";
import { fragmentsOf, LONG_FRAGMENT, type Range, rangesOf } from "./fragments";
import { textsIn } from "./paths";

/** Shorter parts, such as the path `/v3`, give nothing away and would blank other words. */
const MIN_URL_PART_LENGTH = 8;

/** Undoes a URL's escapes, if they are valid. */
export function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const isUrl = (text: string) => /^https?:\/\/\S+$/i.test(text) && URL.canParse(text);

/** The pieces in which messages name the URLs in `value`: without the password or query, or by host or path. */
export function urlPartsIn(value: unknown): string[] {
  const urls = textsIn(value).filter(isUrl);
  return urls.flatMap((text) => {
    const { host, hostname, pathname, password, searchParams } = new URL(text);
    const bare = text.replace(/\/\/[^/?#]*@/, "//").replace(/\?.*/, "");
    const parts = [pathname, decoded(pathname), password, decoded(password), ...searchParams.values()];
    return [bare, host, hostname, ...parts.filter((part) => part.length >= MIN_URL_PART_LENGTH)];
  });
}

const MIN_LINE_LENGTH = 8;
/** No service takes more than this in base64, and a secret that long is found by its fragments. */
const MAX_ENCODED_LENGTH = 2 ** 20;

/** What to look for in a message. */
interface Patterns {
  exact: string[];
  /** These two are normalized. */
  whole: string[];
  inPart: string[];
}

function patternsOf(text: string): Patterns {
  const normalized = normalize(text).trim();
  // Longer lines are found as fragments.
  const lines = [...new Set(text.split("\n").map((line) => line.trim()))]
    .filter((line) => line.length >= MIN_LINE_LENGTH && line.length < LONG_FRAGMENT + MIN_LINE_LENGTH)
    .map((line) => normalize(line).trim());
  const exact = text.length > MAX_ENCODED_LENGTH ? [] : spellingsOf(text);
  const base64 = text.length > MAX_ENCODED_LENGTH ? "" : Buffer.from(text).toString("base64");
  // Where a URL's host and path are secret too, they are hidden by themselves.
  const inPart = isUrl(text)
    ? [new URL(text).password, new URL(text).search].map(normalize)
    : [normalized, normalize(base64)];
  return {
    exact,
    whole: [normalized, ...lines].filter((one) => one !== ""),
    inPart,
  };
}

const isWordCharacter = (character = "") => /\w/.test(character);

/** Blanking a very short secret inside other words would spell it out rather than hide it. */
function occurrencesOf(message: string, secret: string): Range[] {
  return rangesOf(message, secret).filter(
    ([start, end]) =>
      secret.length >= 4 || !(isWordCharacter(message[start - 1]) || isWordCharacter(message[end])),
  );
}

export class Redactor {
  /** The patterns are made on first use, since most calls have no message. */
  private readonly hidden = new Map<string, Patterns | undefined>();

  /** Hides every string and number in `value`, at any depth. */
  hide(value: unknown): void {
    for (const text of textsIn(value)) {
      if (text.trim() !== "" && !this.hidden.has(text)) this.hidden.set(text, undefined);
    }
  }

  has(text: string): boolean {
    return this.hidden.has(text);
  }

  redact(message: string): string {
    if (this.hidden.size === 0) return message;
    const patterns = [...this.hidden].map(([text, made = patternsOf(text)]) => {
      this.hidden.set(text, made);
      return made;
    });
    const all = (kind: keyof Patterns) => patterns.flatMap((one) => one[kind]);
    const { text, origins } = normalizeWithOrigins(message);
    const inNormalized = [
      ...all("whole").flatMap((secret) => occurrencesOf(text, secret)),
      ...fragmentsOf(text, all("inPart")),
    ];

    const covered = new Uint8Array(message.length);
    for (const range of all("exact").flatMap((secret) => occurrencesOf(message, secret)))
      covered.fill(1, ...range);
    for (let [start, end] of inNormalized) {
      if (text[start] === " ") start++;
      if (text[end - 1] === " ") end--;
      covered.fill(1, origins[start]?.[0] ?? 0, origins[end - 1]?.[1] ?? 0);
    }
    const shown = (unit: string, at: number) => (!covered[at] ? unit : covered[at - 1] ? "" : "[secret]");
    return message.split("").map(shown).join("");
  }
}
