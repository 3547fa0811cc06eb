/** Preview and refresh of 50 and 500 resources that have not changed, beside the engine floor. */
import type { Declaration } from "./declaration";
import { withCloud } from "../openstack/cloud";
import { declarationOf, publishImage } from "../openstack/items";
import { type Figure, interleave, type Workload } from "../workload";
import { Project, type Run } from "./project";

const [SMALL, LARGE] = [50, 500];

/** Of each 50, one is a stack, one a server and one a container. The rest are images, the cheapest to make. */
function resources(prefix: string): Declaration[] {
  const source = publishImage(1 / 64);
  return Array.from({ length: LARGE }, (_, index) => {
    const kind = (["stack", "server", "container"] as const)[index % 50] ?? "image";
    const one = declarationOf({ kind, name: `${prefix}-${index}`, source });
    return kind === "image" ? { ...one, args: { ...one.args, method: "upload" } } : one;
  });
}

const seconds = (runs: Run[]) => runs.map((run) => run.seconds);
const calls = (runs: Run[], pattern = /./) =>
  runs.map(({ requests }) => requests.filter(({ path }) => pattern.test(path)).length);

async function measure(rounds: number, ours: Project, floor: Project, declared: Declaration[]) {
  for (const project of [ours, floor]) project.declare(declared);
  await Promise.all([ours.untimed("up"), floor.untimed("up")]);
  const floorWithOurState = await Project.of("idle", declared);
  await floorWithOurState.importStateOf(ours);
  const previews = await interleave(rounds, {
    ours: () => ours.previewUnchanged(),
    floor: () => floor.previewUnchanged(),
    withOurState: () => floorWithOurState.previewUnchanged(),
  });
  const refreshes = await interleave(rounds, { ours: () => ours.refreshUnchanged() });
  const work = `Preview of ${declared.length}, with no changes`;
  const against = [
    { name: "engine floor", samples: seconds(previews.floor), target: { atMost: 1.05 } },
    { name: "engine floor with our state", samples: seconds(previews.withOurState) },
  ];
  const figures: Figure[] = [
    { work, unit: "s", ours: seconds(previews.ours), against },
    { work: `${work}: requests`, unit: "calls", ours: calls(previews.ours), target: { atMost: 0 } },
  ];
  return { figures, refreshes: refreshes.ours };
}

export const largeStacks: Workload = (rounds) =>
  withCloud(async (cloud) => {
    const all = resources(cloud.newName());
    const [ours, floor] = await Promise.all([Project.of("traced"), Project.of("idle")]);
    const small = await measure(rounds, ours, floor, all.slice(0, SMALL));
    const large = await measure(rounds, ours, floor, all);
    const work = `Refresh of ${LARGE}`;
    const growth = (of: (runs: Run[]) => number[]) => ({
      ours: of(large.refreshes),
      against: [
        { name: `refresh of ${SMALL}`, samples: of(small.refreshes), target: { atMost: LARGE / SMALL } },
      ],
    });
    const logins = calls(large.refreshes, /\/auth\/tokens/);
    return [
      ...small.figures,
      ...large.figures,
      { work, unit: "s", ...growth(seconds) },
      { work: `${work}: requests`, unit: "calls", ...growth(calls) },
      { work: `${work}: logins`, unit: "calls", ours: logins, target: { atMost: 1 } },
    ];
  });
