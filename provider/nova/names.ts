import type { Listed } from "../openstack";

/**
 * The names that each id has been known by. State keeps them, so that a program's name goes on meaning the
 * image, flavor or network that the server got, whatever has become of that name since.
 */
export type NamesById = Record<string, string[]>;

export function refersTo(names: NamesById, reference: string | undefined, id: string): boolean {
  return reference !== undefined && (reference === id || (names[id]?.includes(reference) ?? false));
}

export function withNames(names: NamesById, objects: (Listed | undefined)[]): NamesById {
  const merged = { ...names };
  for (const object of objects) {
    if (object?.name) merged[object.id] = [...new Set([...(merged[object.id] ?? []), object.name])];
  }
  return merged;
}
