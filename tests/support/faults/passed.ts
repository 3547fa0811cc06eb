/** The cases of the whole sweep that have passed on this code, so that a run that was stopped can go on. */
import { appendFileSync, readFileSync } from "node:fs";
import type { Plan } from "./life";
import type { Fault } from "./tap";

const file = process.env.FAULTS_PASSED_FILE;

/** Returns the faults that fired in the case, now or when it passed. */
export async function unlessPassed(label: string, plan: Plan, run: () => Promise<Fault[]>): Promise<Fault[]> {
  if (!file) return run();
  const key = `${JSON.stringify([label, plan])}\t`;
  const line = readFileSync(file, "utf8")
    .split("\n")
    .find((one) => one.startsWith(key));
  if (line) return JSON.parse(line.slice(key.length));
  const fired = await run();
  appendFileSync(file, `${key}${JSON.stringify(fired)}\n`);
  return fired;
}
