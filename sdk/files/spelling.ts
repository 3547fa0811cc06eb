import { closest, distance } from "fastest-levenshtein";

/** The one of `others` that `word` may be a misspelling of. */
export function nearest(word: string, others: string[]): string | undefined {
  const match = others.length > 0 ? closest(word.toLowerCase(), others) : undefined;
  const isClose =
    match !== undefined && distance(word.toLowerCase(), match.toLowerCase()) <= (word.length > 4 ? 2 : 1);
  return isClose ? match : undefined;
}
