/** 200 objects that wait together: how often their service is asked, and how late each one's end is noticed. */
import type { Declaration } from "../engine/declaration";
import { Project } from "../engine/project";
import { spanOf } from "../engine/trace";
import { interleave, type Workload } from "../workload";
import { type Cloud, withCloud } from "./cloud";
import { SERVER } from "./items";
import { ALL_AT_ONCE, endByHeat, slowStack, timeInLog } from "./waiting";

const COUNT = 200;

interface Kind {
  plural: string;
  declare(name: string, index: number): Declaration;
  /** By the service's own log. */
  endOf(name: string, id: string): number;
}

const STACKS: Kind = {
  plural: "stacks",
  declare: (name, index) => slowStack(name, 70 + Math.floor(index / 4)),
  endOf: endByHeat,
};

const SERVERS: Kind = {
  plural: "servers",
  declare(name, index) {
    const { network, ...server } = SERVER;
    // Nova builds ten at a time, so the first ten hold up the rest until all have been asked for.
    const metadata = { lab_build_seconds: index < 10 ? "120" : "2" };
    return { className: "NovaServer", name, args: { name, ...server, networks: [{ network }], metadata } };
  },
  endOf: (_name, id) => timeInLog("nova", `[instance: ${id}]`, "seconds to build instance"),
};

async function measure(cloud: Cloud, kind: Kind) {
  const names = Array.from({ length: COUNT }, () => cloud.newName());
  const project = await Project.of(
    "traced",
    names.map((name, index) => kind.declare(name, index)),
  );
  const trace = await project.up(ALL_AT_ONCE);
  const made = await project.exported();
  const objects = names.map((name) => {
    const id = made.find(({ urn }) => urn.endsWith(`::${name}`))?.id ?? "";
    const firstLook = trace.requests.find(({ path }) => path.includes(`/${id}`))?.at ?? NaN;
    return { firstLook, end: kind.endOf(name, id), noticed: spanOf(trace, "create", name).end };
  });
  const lastStart = Math.max(...objects.map(({ firstLook }) => firstLook));
  const firstEnd = Math.min(...objects.map(({ end }) => end));
  if (!(firstEnd - lastStart > 10)) throw new Error(`The ${kind.plural} did not all wait together for 10 s.`);
  const polls = trace.requests.filter(({ at }) => at > lastStart && at < firstEnd);
  return {
    rate: polls.length / (firstEnd - lastStart),
    late: objects.map(({ end, noticed }) => noticed - end),
  };
}

function crowdOf(kind: Kind): Workload {
  return (rounds) =>
    withCloud(async (cloud) => {
      const { ours } = await interleave(rounds, { ours: () => measure(cloud, kind) });
      const work = `${COUNT} ${kind.plural} that wait together`;
      const inTime = { unit: "s", target: { atMost: 2 } } as const;
      return [
        {
          work: `${work}: polling`,
          unit: "calls/s",
          ours: ours.map(({ rate }) => rate),
          target: { atMost: 5 },
        },
        { work: `${work}: noticing each one's end`, ours: ours.flatMap(({ late }) => late), ...inTime },
        { work: `${work}: the latest of them`, ours: ours.map(({ late }) => Math.max(...late)), ...inTime },
      ];
    });
}

export const crowdOfStacks = crowdOf(STACKS);
export const crowdOfServers = crowdOf(SERVERS);
