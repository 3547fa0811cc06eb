/** Hands out names that differ, even on a file system that ignores case. */
export class UniqueNames {
  private readonly taken = new Set<string>();

  constructor(private readonly separator = "-") {}

  take(stem: string, ending = ""): string {
    let name = stem + ending;
    for (let copy = 2; this.taken.has(name.toLowerCase()); copy++)
      name = stem + this.separator + copy + ending;
    this.taken.add(name.toLowerCase());
    return name;
  }
}

/** What is safe of a name in a URN and as a file's name. It may be empty. */
export function plainName(name: string): string {
  return name
    .replace(/[^\p{L}\p{N}_.-]+/gu, "-")
    .slice(0, 60)
    .replace(/^[.-]+|[.-]+$/g, "");
}
