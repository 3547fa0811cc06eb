/** 200 objects that wait together: how often their service is asked, and how late each one's end is noticed. */
import type { Declaration } from "../engine/declaration";
import { Project } from "../engine/project";
import { type Request, spanOf } from "../engine/trace";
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
  // Nova builds ten at a time, and the rest wait.
  declare(name) {
    const { network, ...server } = SERVER;
    return { className: "NovaServer", name, args: { name, ...server, networks: [{ network }] } };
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
    return { id, firstLook, end: kind.endOf(name, id), noticed: spanOf(trace, "create", name).end };
  });
  const lastStart = Math.max(...objects.map(({ firstLook }) => firstLook));
  const quarterEnded = objects.map(({ end }) => end).sort((a, b) => a - b)[COUNT / 4] ?? NaN;
  if (!(quarterEnded - lastStart > 10)) throw new Error(`The ${kind.plural} did not wait together for 10 s.`);
  const followsEnd = ({ at, path }: Request) => objects.some(({ id, end }) => at > end && path.includes(id));
  const polls = trace.requests.filter(
    (one) => one.at > lastStart && one.at < quarterEnded && !followsEnd(one),
  );
  return {
    rate: polls.length / (quarterEnded - lastStart),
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
