/** What a workload gives the runner, and the way that its contenders take turns. */

/** One value a round. A text in its place says why the contender could not be had. */
export type Samples = number[] | string;

/** A line of the table. */
export interface Figure {
  work: string;
  unit: "s" | "ms" | "MB" | "MiB" | "MiB/s" | "kB" | "calls" | "calls/s" | "";
  ours: number[];
  /** A bound on the median of `ours` itself. */
  target?: Target;
  /** Floors and peers, measured in the same rounds. A target here bounds ours divided by theirs. */
  against?: { name: string; samples: Samples; target?: Target }[];
}

export type Target = { atMost: number } | { atLeast: number };

export type Workload = (rounds: number) => Promise<Figure[]>;

/**
 * Runs every contender once a round, each round starting with another, so that a machine that grows slower
 * or warmer favours none.
 */
export async function interleave<Results extends object>(
  rounds: number,
  contenders: { [Name in keyof Results]: () => Promise<Results[Name]> },
): Promise<{ [Name in keyof Results]: Results[Name][] }> {
  const names = Object.keys(contenders) as (keyof Results)[];
  const results = {} as { [Name in keyof Results]: Results[Name][] };
  for (const name of names) results[name] = [];
  for (let round = 0; round < rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      results[name].push(await contenders[name]());
    }
  }
  return results;
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}
