/** A whole `up` of 20 images, stacks and servers, five deep. It has no containers, which OpenTofu lacks. */
import { Project } from "../engine/project";
import { interleave, secondsOf, type Workload } from "../workload";
import { Api } from "./api";
import { withCloud } from "./cloud";
import { makeByScript } from "./floor";
import { declarationOf, type Item, publishImage, type Source } from "./items";
import { makeByOpenTofu, whyNoOpenTofu } from "./opentofu";

const IMAGE_MIB = 4;

const CHAINS = [
  ["image", "server", "stack", "image", "stack"],
  ["stack", "image", "server", "image", "image"],
  ["server", "stack", "image", "stack", "image"],
  ["image", "image", "stack", "image", "server"],
] as const;

function itemsOf(prefix: string, source: Source): Item[] {
  return CHAINS.flatMap((kinds, chain) => {
    const nameAt = (depth: number) => `${prefix}-${chain}-${depth}`;
    return kinds.map((kind, depth) => ({
      kind,
      name: nameAt(depth),
      source,
      after: depth > 0 ? nameAt(depth - 1) : undefined,
    }));
  });
}

async function byPulumi(providers: "traced" | "idle", items: Item[]) {
  const { seconds, requests } = await (await Project.of(providers, items.map(declarationOf))).up();
  return { seconds, requests: requests.length };
}

async function byScript(items: Item[]) {
  const api = await Api.logIn();
  return { seconds: await secondsOf(() => makeByScript(api, items)), requests: api.requests };
}

export const mixed: Workload = (rounds) =>
  withCloud(async (cloud) => {
    const source = publishImage(IMAGE_MIB);
    const newItems = () => itemsOf(cloud.newName(), source);
    const contender =
      <T>(make: (items: Item[]) => Promise<T>) =>
      async () => {
        const items = newItems();
        const result = await make(items);
        await cloud.requireReady(items);
        return result;
      };
    const noTofu = whyNoOpenTofu(newItems());
    const { ours, service, engine, tofu } = await interleave(rounds, {
      ours: contender((items) => byPulumi("traced", items)),
      service: contender(byScript),
      engine: () => byPulumi("idle", newItems()),
      tofu: noTofu ? () => Promise.resolve(undefined) : contender(makeByOpenTofu),
    });
    const floors = service.map(({ seconds }, round) => seconds + (engine[round]?.seconds ?? NaN));
    const work = "A whole `up` of 20, five deep";
    return [
      {
        work,
        unit: "s",
        ours: ours.map(({ seconds }) => seconds),
        against: [
          { name: "engine floor", samples: engine.map(({ seconds }) => seconds) },
          { name: "both floors", samples: floors, target: { atMost: 1.15 } },
          {
            name: "OpenTofu",
            samples: noTofu ?? tofu.flatMap((one) => one?.seconds ?? []),
            target: { atMost: 1 },
          },
        ],
      },
      {
        work: `${work}: requests`,
        unit: "calls",
        ours: ours.map(({ requests }) => requests),
        against: [{ name: "service floor", samples: service.map(({ requests }) => requests) }],
      },
    ];
  });
