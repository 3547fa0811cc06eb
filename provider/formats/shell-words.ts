/**
 * Splits a command as a POSIX shell does, expanding nothing. `shlex.split` would expand `$'…'`, keep the
 * backslash of `"\$"`, and take a comment for words.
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

/** With their quotes, or `undefined` if a quote or an escape is left open. */
function quotedWords(command: string): string[] | undefined {
  const words: string[] = [];
  for (let at = 0; ; at = WORD.lastIndex) {
    GAP.lastIndex = at;
    GAP.test(command);
    if (GAP.lastIndex === command.length) return words;
    WORD.lastIndex = GAP.lastIndex;
    const [word] = WORD.exec(command) ?? [];
    if (word === undefined) return undefined;
    words.push(word);
  }
}

/** `undefined` if a quote or an escape is left open. */
export function splitShellWords(command: string): string[] | undefined {
  return quotedWords(command)?.map(unquote);
}

/** A pipe, a list or a redirection, which only a shell would act on. */
export function findShellOperator(command: string): string | undefined {
  return quotedWords(command)?.find((word) => /^(&&?|\|\|?|;|\d?>>?|<|2>&1)$/.test(word));
}
