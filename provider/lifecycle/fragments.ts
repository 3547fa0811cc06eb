/** Finds what is left of a secret in a message that has cut it short, or left out its middle. */

export type Range = [start: number, end: number];

/** Ordinary words do not match a secret for this long by chance. */
export const LONG_FRAGMENT = 24;
/** Enough next to an ellipsis, or inside something that is no word. */
const SHORT_FRAGMENT = 10;
/** Enough for the start or the end of a secret, and less is if the cut can be seen. */
const MIN_END_LENGTH = 8;
const MIN_CUT_END_LENGTH = 4;

const HASH_BITS = 20;

function hashOf(text: string, start: number, length: number): number {
  let hash = 0;
  for (let at = start; at < start + length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
  return hash >>> (32 - HASH_BITS);
}

/**
 * The parts of this length, inside `within`, that a secret has too. A secret is read once, in blocks of half that
 * length: any such part covers a whole block, so only the blocks that the message has need a closer look.
 */
function sharedParts(message: string, within: Range[], length: number, secrets: string[]): Range[] {
  const block = length / 2;
  const wanted = new Map<string, Range[]>();
  const blocks = new Uint8Array(2 ** HASH_BITS);
  for (const [start, end] of within) {
    for (let at = start; at + block <= end; at++) blocks[hashOf(message, at, block)] = 1;
    for (let at = start; at + length <= Math.min(end, message.length); at++) {
      const part = message.slice(at, at + length);
      if (!wanted.has(part)) wanted.set(part, []);
      wanted.get(part)?.push([at, at + length]);
    }
  }
  const found: Range[][] = [];
  for (const secret of secrets) {
    for (let next = 0; wanted.size > 0 && next + block <= secret.length; next += block) {
      if (!blocks[hashOf(secret, next, block)]) continue;
      for (let at = Math.max(0, next - block + 1); at <= next; at++) {
        const part = secret.slice(at, at + length);
        const ranges = wanted.get(part);
        if (ranges && wanted.delete(part)) found.push(ranges);
      }
    }
  }
  return found.flat();
}

export function rangesOf(text: string, part: string): Range[] {
  const ranges: Range[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1))
    ranges.push([at, at + part.length]);
  return ranges;
}

const isPlainWords = (text: string) => /^[ ,.:]*[A-Z]?[a-z]*(?:[ ,.:]+[A-Z]?[a-z]+)*[ ,.:]*$/.test(text);

function endsOf(message: string, secret: string): Range[] {
  if (secret.length <= MIN_CUT_END_LENGTH) return [];
  const isEnough = (start: number, end: number, isCut: boolean) =>
    isCut || (end - start >= MIN_END_LENGTH && !isPlainWords(message.slice(start, end)));
  const starts = rangesOf(message, secret.slice(0, MIN_CUT_END_LENGTH)).flatMap(([start, end]): Range[] => {
    while (end - start < LONG_FRAGMENT && end < message.length && message[end] === secret[end - start]) end++;
    const isCut = /^ ?(\.\.|…|$)/.test(message.slice(end, end + 3));
    return isEnough(start, end, isCut) ? [[start, end]] : [];
  });
  const ends = rangesOf(message, secret.slice(-MIN_CUT_END_LENGTH)).flatMap(([start, end]): Range[] => {
    while (end - start < LONG_FRAGMENT && start > 0 && message[start - 1] === secret.at(start - end - 1))
      start--;
    const isCut = /(\.\.|…) ?$/.test(message.slice(Math.max(0, start - 3), start));
    return isEnough(start, end, isCut) ? [[start, end]] : [];
  });
  return [...starts, ...ends];
}

export function fragmentsOf(message: string, secrets: string[]): Range[] {
  const nearCuts = [...message.matchAll(/\.{3}|…/g)].map(({ index }): Range => [
    Math.max(0, index - LONG_FRAGMENT),
    index + 3 + LONG_FRAGMENT,
  ]);
  const notWords = [...message.matchAll(/[\w/=-]+/g)]
    .filter(([token]) => /\d/.test(token) && /[a-z]/i.test(token))
    .map(({ 0: token, index }): Range => [index, index + token.length]);
  return [
    ...sharedParts(message, [[0, message.length]], LONG_FRAGMENT, secrets),
    ...sharedParts(message, [...nearCuts, ...notWords], SHORT_FRAGMENT, secrets),
    ...secrets.flatMap((secret) => endsOf(message, secret)),
  ];
}
