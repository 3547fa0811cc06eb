/**
 * The names that each id has been known by. State keeps them, so that a program's name goes on meaning the
 * image, flavor or network that the server got, whatever has become of that name since.
 */
export type Aliases = Record<string, string[]>;

export interface Identified {
  id: string;
  name?: string | null;
}

export function means(aliases: Aliases, reference: string | undefined, id: string): boolean {
  return reference !== undefined && (reference === id || (aliases[id]?.includes(reference) ?? false));
}

export function withNames(aliases: Aliases, things: (Identified | undefined)[]): Aliases {
  const merged = { ...aliases };
  for (const thing of things) {
    if (thing?.name) merged[thing.id] = [...new Set([...(merged[thing.id] ?? []), thing.name])];
  }
  return merged;
}

/** Every way to write what `reference` stands for. */
export function spellings(aliases: Aliases, reference: string): string[] {
  const known = Object.entries(aliases).filter(([id]) => means(aliases, reference, id));
  return [...new Set([reference, ...known.flat(2)])];
}
