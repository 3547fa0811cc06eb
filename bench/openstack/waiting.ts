/** How late the end of a stack is noticed, by Heat's own log, and how often Heat is asked meanwhile. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Declaration, idOf } from "../engine/declaration";
import { Project } from "../engine/project";
import { spanOf, type Trace } from "../engine/trace";
import { labSetting } from "../lab";
import type { Figure, Workload } from "../workload";
import { withCloud } from "./cloud";

/** Newer engines run only four steps for each core. */
export const ALL_AT_ONCE = "--parallel=250";

export function slowStack(name: string, seconds: number, after?: string): Declaration {
  const template = {
    heat_template_version: "2021-04-16",
    parameters: { after: { type: "string", default: "" } },
    // Heat looks at it once a second, so this ends at the whole second.
    resources: { delay: { type: "OS::Heat::Delay", properties: { min_wait: seconds - 0.5 } } },
  };
  const parameters = after === undefined ? {} : { after: idOf(after) };
  return { className: "HeatRemoteStack", name, args: { name, template, parameters } };
}

/** When a service wrote the line that has all of these texts. */
export function timeInLog(service: string, ...texts: string[]): number {
  const log = readFileSync(join(labSetting("LAB_STATE"), `log/${service}.log`), "utf8");
  const line = log.split("\n").find((one) => texts.every((text) => one.includes(text)));
  if (!line) throw new Error(`The log of ${service} has no line with ${texts.join(" and ")}.`);
  return Date.parse(line.split(" ", 2).join("T")) / 1000;
}

export const endByHeat = (name: string): number => timeInLog("heat", `Stack CREATE COMPLETE (${name})`);

const lateness = (trace: Trace, name: string) => spanOf(trace, "create", name).end - endByHeat(name);

const looksAt = ({ requests }: Trace, name: string) =>
  requests.filter(({ path }) => path.includes(`/${name}/`));

/** One `up` holds every round. The longest stacks wait side by side, and meanwhile the others follow one another. */
export const noticing: Workload = (rounds) =>
  withCloud(async (cloud) => {
    const named = () => Array.from({ length: rounds }, () => cloud.newName());
    const names = { 1: named(), 12: named(), 60: named() };
    const inTurn = [...names[12], ...names[1]];
    const stacks = [
      ...names[60].map((name) => slowStack(name, 60)),
      ...inTurn.map((name, index) => slowStack(name, index < rounds ? 12 : 1, inTurn[index - 1])),
    ];
    const trace = await (await Project.of("traced", stacks)).up(ALL_AT_ONCE);
    return Object.entries(names).flatMap(([seconds, waited]): Figure[] => {
      const work = `Noticing the end of ${seconds} s`;
      const target = { atMost: Math.max(0.3, Number(seconds) / 20) };
      return [
        { work, unit: "s", ours: waited.map((name) => lateness(trace, name)), target },
        { work: `${work}: requests`, unit: "calls", ours: waited.map((name) => looksAt(trace, name).length) },
      ];
    });
  });
