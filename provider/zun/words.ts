/**
 * Splits a command as a POSIX shell does, expanding nothing. The `shlex` package is not used: it expands
 * `$'…'`, and keeps the backslash of `"\$"`.
 */

const WORD = /(?:[^ \t\r\n'"\\]|\\[^]|'[^']*'|"(?:[^"\\]|\\[^])*")+/y;
const GAP = /(?:[ \t\r\n]|\\\n|#[^\n]*)*/y;
const QUOTED = /\\([^])|'([^']*)'|"((?:[^"\\]|\\[^])*)"/g;

const unescaped = (character: string) => (character === "\n" ? "" : character);

function unquote(word: string): string {
  return word.replace(QUOTED, (_all, escaped?: string, single?: string, double?: string) => {
    if (escaped !== undefined) return unescaped(escaped);
    return single ?? (double ?? "").replace(/\\([$`"\\\n])/g, (_, character: string) => unescaped(character));
  });
}

/** The words as written, or `undefined` if a quote or an escape is left open. */
function writtenWords(text: string): string[] | undefined {
  const words: string[] = [];
  for (let at = 0; ; at = WORD.lastIndex) {
    GAP.lastIndex = at;
    GAP.test(text);
    if (GAP.lastIndex === text.length) return words;
    WORD.lastIndex = GAP.lastIndex;
    const [word] = WORD.exec(text) ?? [];
    if (word === undefined) return undefined;
    words.push(word);
  }
}

export const canBeSplit = (text: string): boolean => writtenWords(text) !== undefined;

export function wordsOf(command: string | string[]): string[] {
  return typeof command === "string" ? (writtenWords(command) ?? []).map(unquote) : command;
}

/** A pipe, a list or a redirection, which only a shell would act on. */
export function shellOperatorIn(command: string | string[]): string | undefined {
  const words = typeof command === "string" ? writtenWords(command) : [];
  return words?.find((word) => /^(&&?|\|\|?|;|\d?>>?|<|2>&1)$/.test(word));
}

export function joinWords(words: string[]): string {
  return words.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(" ");
}
