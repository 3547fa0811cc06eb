/** Keeps secrets out of messages and errors, in each form in which they may be quoted. */
import { childrenOf } from "./paths";

function textsIn(value: unknown): string[] {
  if (typeof value === "string" || typeof value === "number") return [String(value)];
  return childrenOf(value).flatMap(([, child]) => textsIn(child));
}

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

/** The pieces in which messages name the URLs in `value`: without the password or query, or by host or path. */
export function urlPartsIn(value: unknown): string[] {
  const urls = textsIn(value).filter((text) => /^https?:\/\/\S+$/i.test(text) && URL.canParse(text));
  return urls.flatMap((text) => {
    const { host, hostname, pathname, password, searchParams } = new URL(text);
    const bare = text.replace(/\/\/[^/?#]*@/, "//").replace(/\?.*/, "");
    const parts = [pathname, decoded(pathname), password, decoded(password), ...searchParams.values()];
    return [bare, host, hostname, ...parts.filter((part) => part.length >= MIN_URL_PART_LENGTH)];
  });
}

/** The ways in which a service or a parser may quote a value back. */
function spellingsOf(text: string): string[] {
  const bytes = Buffer.from(text);
  const escaped = JSON.stringify(text).slice(1, -1);
  const asPython = text.replace(/['\\]/g, "\\$&");
  const lines = text.split("\n").map((line) => line.trim());
  const longLines = lines.filter((line) => line.length >= 8);
  return [
    text,
    escaped,
    asPython,
    encodeURIComponent(bytes.toString()),
    bytes.toString("base64"),
    ...longLines,
  ];
}

const isWordCharacter = (character = "") => /\w/.test(character);

export class Redactor {
  private readonly hidden = new Set<string>();

  /** Hides every string and number in `value`, at any depth. */
  hide(value: unknown): void {
    const texts = textsIn(value).filter((text) => text.trim() !== "");
    for (const spelling of texts.flatMap(spellingsOf)) this.hidden.add(spelling);
  }

  has(text: string): boolean {
    return this.hidden.has(text);
  }

  redact(message: string): string {
    const covered = new Uint8Array(message.length);
    for (const secret of this.hidden) {
      for (let at = message.indexOf(secret); at >= 0; at = message.indexOf(secret, at + 1)) {
        const end = at + secret.length;
        // Blanking a very short secret inside other words would spell it out rather than hide it.
        const insideWord = isWordCharacter(message[at - 1]) || isWordCharacter(message[end]);
        if (secret.length >= 4 || !insideWord) covered.fill(1, at, end);
      }
    }
    const shown = (unit: string, at: number) => (!covered[at] ? unit : covered[at - 1] ? "" : "[secret]");
    return message.split("").map(shown).join("");
  }
}
