/** The tools that lab/peers/virt.py installs. */
import type { Samples } from "../workload";

const folder = process.env.LAB_VIRT_PEERS;

/** A contender that does nothing where the tools are missing. */
export function peer<T>(contend: (folder: string) => Promise<T>): () => Promise<T | undefined> {
  return async () => (folder ? await contend(folder) : undefined);
}

export function samplesOf(results: (number | undefined)[]): Samples {
  return folder ? results.filter((result) => result !== undefined) : "not installed";
}

/** For work of which one round takes a minute or more. */
export const fewer = (rounds: number): number => Math.ceil(rounds / 3);
