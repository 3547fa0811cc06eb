/** How late the end of a stack is noticed, by Heat's own log, and how often Heat is asked meanwhile. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Declaration, idOf } from "../engine/declaration";
import { Project } from "../engine/project";
import { spanOf, type Trace } from "../engine/trace";
import { labSetting } from "../lab";
import type { Figure, Workload } from "../workload";
import { type Cloud, withCloud } from "./cloud";

const LENGTHS = [1, 12, 60];
/** Rounds overlap, each starting once the one before has only its longest stack left. */
const STAGGER_MS = 19_000;
const CROWD = { stacks: 40, seconds: 20 };

function slowStack(name: string, seconds: number, after?: string): Declaration {
  const template = {
    heat_template_version: "2021-04-16",
    parameters: { after: { type: "string", default: "" } },
    // Heat looks at it once a second, so this ends at the whole second.
    resources: { delay: { type: "OS::Heat::Delay", properties: { min_wait: seconds - 0.5 } } },
  };
  const parameters = after === undefined ? {} : { after: idOf(after) };
  return { className: "HeatRemoteStack", name, args: { name, template, parameters } };
}

function endByHeat(name: string): number {
  const log = readFileSync(join(labSetting("LAB_STATE"), "log/heat.log"), "utf8");
  const line = log.split("\n").find((one) => one.includes(`Stack CREATE COMPLETE (${name})`));
  if (!line) throw new Error(`Heat's log does not have the end of ${name}.`);
  return Date.parse(line.split(" ", 2).join("T")) / 1000;
}

const lateness = (trace: Trace, name: string) => spanOf(trace, "create", name).end - endByHeat(name);

async function waitOnce(cloud: Cloud, round: number) {
  await sleep(round * STAGGER_MS);
  const prefix = cloud.newName();
  const nameOf = (seconds: number) => `${prefix}-${seconds}`;
  // The shortest goes first, or it would measure Heat starting the others.
  const stacks = LENGTHS.map((seconds) =>
    slowStack(nameOf(seconds), seconds, seconds > 1 ? nameOf(1) : undefined),
  );
  const trace = await (await Project.of("traced", stacks)).up();
  return (seconds: number) => ({
    late: lateness(trace, nameOf(seconds)),
    requests: trace.requests.filter(({ path }) => path.includes(`/${nameOf(seconds)}/`)).length,
  });
}

export const noticing: Workload = (rounds) =>
  withCloud(async (cloud) => {
    const runs = await Promise.all(Array.from({ length: rounds }, (_, round) => waitOnce(cloud, round)));
    return LENGTHS.flatMap((seconds): Figure[] => {
      const waits = runs.map((of) => of(seconds));
      const work = `Noticing the end of ${seconds} s`;
      const target = { atMost: Math.max(0.3, seconds / 20) };
      return [
        { work, unit: "s", ours: waits.map(({ late }) => late), target },
        { work: `${work}: requests`, unit: "calls", ours: waits.map(({ requests }) => requests) },
      ];
    });
  });

/** One round: its figures are taken over hundreds of requests, and over all its stacks. */
export const crowd: Workload = () =>
  withCloud(async (cloud) => {
    const names = Array.from({ length: CROWD.stacks }, () => cloud.newName());
    const stacks = names.map((name) => slowStack(name, CROWD.seconds));
    const trace = await (await Project.of("traced", stacks)).up();
    const looks = trace.requests.filter(({ path }) => path.includes("/stacks/bench-"));
    // From the first look at the last stack to the end of the first one, nothing goes on but polling.
    const firstLook = (name: string) => looks.find(({ path }) => path.includes(`/${name}/`))?.at ?? NaN;
    const [from, to] = [Math.max(...names.map(firstLook)), Math.min(...names.map(endByHeat))];
    if (!(to - from > 3)) throw new Error("The stacks hardly waited together. Run this on an idle machine.");
    const rate = looks.filter(({ at }) => at > from && at < to).length / (to - from);
    const work = `${CROWD.stacks} stacks waiting at once`;
    return [
      { work: `${work}: polling`, unit: "calls/s", ours: [rate], target: { atMost: 20 } },
      {
        work: `${work}: noticing each one's end`,
        unit: "s",
        ours: names.map((name) => lateness(trace, name)),
      },
    ];
  });
