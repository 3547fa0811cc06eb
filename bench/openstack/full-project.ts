/** A container's create in a project that has many, beside the same before they were there. */
import pLimit from "p-limit";
import { Project } from "../engine/project";
import { spanOf } from "../engine/trace";
import { interleave, type Workload } from "../workload";
import { Api } from "./api";
import { withCloud } from "./cloud";
import { CONTAINER, declarationOf, publishImage } from "./items";

const OTHERS = 500;
/** No host has so many cores, so each is only a record in Zun, which is all that a listing reads. */
const UNPLACEABLE = { image: CONTAINER.image, cpu: 15, memory: 16, nets: [{ network: CONTAINER.network }] };

export const fullProject: Workload = (rounds) =>
  withCloud(async (cloud) => {
    const source = publishImage(1);
    async function create(): Promise<number> {
      const item = { kind: "container" as const, name: cloud.newName(), source };
      const { start, end } = spanOf(
        await (await Project.of("traced", [declarationOf(item)])).up(),
        "create",
        item.name,
      );
      await cloud.requireReady([item]);
      return end - start;
    }
    // A service loads much of its code at its first request.
    await create();
    const { empty } = await interleave(rounds, { empty: create });
    const [api, limit] = [await Api.logIn(), pLimit(2)];
    const add = () => api.call("POST", "container", "/containers", { ...UNPLACEABLE, name: cloud.newName() });
    await Promise.all(Array.from({ length: OTHERS }, () => limit(add)));
    const { full } = await interleave(rounds, { full: create });
    const against = [{ name: "before they were there", samples: empty, target: { atMost: 1.1 } }];
    return [{ work: `A container's create among ${OTHERS}`, unit: "s", ours: full, against }];
  });
