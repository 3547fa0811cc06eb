/** One object, by its resource's own duration and by the whole run's. */
import { millisecondsToImport } from "../engine/import-time";
import { Project } from "../engine/project";
import { spanOf } from "../engine/trace";
import { type Figure, interleave, secondsOf, type Workload } from "../workload";
import { Api } from "./api";
import { makeByClient } from "./client";
import { withCloud } from "./cloud";
import { makeByScript } from "./floor";
import { declarationOf, type Item, type Kind, publishImage } from "./items";
import { makeByOpenTofu, whyNoOpenTofu } from "./opentofu";

const IMAGE_MIB = 64;
const FASTER = { atMost: 1 };

async function byPulumi(item: Item) {
  const run = await (await Project.of("traced", [declarationOf(item)])).up();
  const [check, create] = [spanOf(run, "check", item.name), spanOf(run, "create", item.name)];
  const created = create.end - create.start;
  return { ...run, created, checkedAndCreated: created + check.end - check.start };
}

async function byScript(item: Item) {
  const started = performance.now();
  const api = await Api.logIn();
  const seconds = await secondsOf(() => makeByScript(api, [item]));
  return { seconds, withLogin: (performance.now() - started) / 1000, requests: api.requests };
}

export function oneResource(kind: Kind): Workload {
  return (rounds) =>
    withCloud(async (cloud): Promise<Figure[]> => {
      const source = publishImage(IMAGE_MIB);
      const contender =
        <T>(make: (item: Item) => Promise<T>) =>
        async () => {
          const item = { kind, name: cloud.newName(), source };
          const result = await make(item);
          await cloud.requireReady([item]);
          return result;
        };
      // A service loads much of its code at its first request.
      await contender(byScript)();
      const noTofu = whyNoOpenTofu([{ kind }]);
      const { ours, floor, engine, libraries, tofu, client } = await interleave(rounds, {
        ours: contender(byPulumi),
        floor: contender(byScript),
        async engine() {
          const project = await Project.of("idle", [declarationOf({ kind, name: cloud.newName(), source })]);
          return (await project.up()).seconds;
        },
        libraries: () => millisecondsToImport("axios", "yaml", "zod"),
        tofu: noTofu ? () => Promise.resolve(undefined) : contender((item) => makeByOpenTofu([item])),
        client: contender((item) => secondsOf(() => makeByClient(item))),
      });
      const ofTofu = (key: "seconds" | "ownSeconds") => noTofu ?? tofu.flatMap((one) => one?.[key] ?? []);
      const bothFloors = floor.map(({ withLogin }, round) => withLogin + (engine[round] ?? NaN));
      const work = `One ${kind}`;
      return [
        {
          work: `${work}: create`,
          unit: "s",
          ours: ours.map((one) => one.created),
          against: [
            { name: "service floor", samples: floor.map((one) => one.seconds), target: { atMost: 1.15 } },
          ],
        },
        {
          work: `${work}: login, check and create`,
          unit: "s",
          ours: ours.map((one) => one.checkedAndCreated),
          against: [
            { name: "OpenTofu", samples: ofTofu("ownSeconds"), target: FASTER },
            { name: "`openstack`", samples: client, target: FASTER },
          ],
        },
        {
          work: `${work}: the whole \`up\``,
          unit: "s",
          ours: ours.map((one) => one.seconds),
          against: [
            {
              name: "both floors",
              samples: bothFloors,
              target: { atMost: 1.05 },
            },
            {
              name: "those and loading `axios`, `yaml` and `zod`",
              samples: bothFloors.map((seconds, round) => seconds + (libraries[round] ?? NaN) / 1000),
            },
            { name: "OpenTofu", samples: ofTofu("seconds") },
          ],
        },
        {
          work: `${work}: requests`,
          unit: "calls",
          ours: ours.map((one) => one.requests.length),
          against: [{ name: "service floor", samples: floor.map((one) => one.requests) }],
        },
      ];
    });
}
