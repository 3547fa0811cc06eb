/** Turns samples into medians with their spread, and those into a Markdown table. */
import type { Figure, Target } from "./workload";

interface Summary {
  median: number;
  min: number;
  max: number;
  target?: Target;
  met?: boolean;
}

export interface Result {
  work: string;
  unit: string;
  rounds: number;
  ours: Summary;
  against: ({ name: string; theirs: Summary; ratio: Summary } | { name: string; missing: string })[];
}

function summarize(samples: number[], target?: Target): Summary {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? NaN;
  const middle = (sorted.length - 1) / 2;
  const median = (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2;
  const met = target && ("atMost" in target ? median <= target.atMost : median >= target.atLeast);
  return { median, min: at(0), max: at(sorted.length - 1), target, met };
}

/** A ratio is taken within each round, and then summarized. */
export function resultOf({ work, unit, ours, target, against = [] }: Figure): Result {
  return {
    work,
    unit,
    rounds: ours.length,
    ours: summarize(ours, target),
    against: against.map(({ name, samples, target }) => {
      if (typeof samples === "string") return { name, missing: samples };
      const ratios = samples.map((theirs, round) => (ours[round] ?? NaN) / theirs);
      return { name, theirs: summarize(samples), ratio: summarize(ratios, target) };
    }),
  };
}

const digits = (value: number): string => String(Number(value.toPrecision(3)));

function spread({ median, min, max }: Summary, unit: string): string {
  const range = digits(min) === digits(max) ? "" : ` (${digits(min)}–${digits(max)})`;
  return `${digits(median)} ${unit}`.trim() + range;
}

function verdict({ target, met }: Summary, unit: string): string {
  if (!target) return "";
  const bound = "atMost" in target ? `≤ ${target.atMost}` : `≥ ${target.atLeast}`;
  return `${`${bound} ${unit}`.trim()}: ${met ? "met" : "**missed**"}`;
}

function rowsOf({ work, unit, ours, against }: Result): string[][] {
  const rows = against.map((other) =>
    "missing" in other
      ? [`${other.name}: ${other.missing}`, "", ""]
      : [`${other.name}: ${spread(other.theirs, unit)}`, spread(other.ratio, "×"), verdict(other.ratio, "×")],
  );
  if (ours.target || rows.length === 0) rows.unshift(["", "", verdict(ours, unit)]);
  return rows.map((row, index) => [...(index === 0 ? [work, spread(ours, unit)] : ["", ""]), ...row]);
}

export function markdown(results: Result[]): string {
  const head = ["Work", "Ours", "Beside", "Ours ÷ theirs", "Target"];
  const rows = [head, head.map(() => "---"), ...results.flatMap(rowsOf)];
  return rows.map((row) => `| ${row.join(" | ")} |`).join("\n");
}
