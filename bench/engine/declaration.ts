/** A resource of a benchmark's program. In `args`, the text `${other}` stands for another resource's id. */
export interface Declaration {
  className: string;
  name: string;
  args: object;
}

export const idOf = (name: string): string => `\${${name}}`;

/** A copy of `value`, with each reference replaced. */
export function withIds<T>(value: T, id: (name: string) => unknown): T {
  return JSON.parse(JSON.stringify(value), (_key, part: unknown) => {
    const name = typeof part === "string" ? /^\$\{(.+)\}$/.exec(part)?.[1] : undefined;
    return name === undefined ? part : id(name);
  }) as T;
}
