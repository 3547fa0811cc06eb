/** Twenty VMs on a host whose every answer takes 50 ms, beside the same host without the delay. */
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { Project } from "../engine/project";
import { labSetting, newFolder } from "../lab";
import { interleave, type Workload } from "../workload";
import { withSite } from "./site";
import { declareVm, unbootableImage } from "./vm";

const COUNT = 20;
const ROUND_TRIP_MS = 50;

/** Timers of one length fire in the order in which they were set. */
function relay(from: Socket, to: Socket): void {
  const later = (action: () => void) => setTimeout(action, ROUND_TRIP_MS / 2);
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("close", () => later(() => to.end())).on("error", () => undefined);
}

async function withDelay<T>(uri: string, use: (farUri: string) => Promise<T>): Promise<T> {
  const [url, socket] = [new URL(uri), join(newFolder(), "socket")];
  const target = url.searchParams.get("socket") ?? "";
  const server = createServer((client) => {
    const daemon = connect(target);
    relay(client, daemon);
    relay(daemon, client);
  });
  await once(server.listen(socket), "listening");
  return use(uri.replace(target, socket)).finally(() => server.close());
}

export const farHost: Workload = (rounds) =>
  withSite(labSetting("LAB_LIBVIRT_OTHER_URI"), (site) =>
    withDelay(site.uri, async (farUri) => {
      const image = await unbootableImage();
      async function upAt(uri: string): Promise<number> {
        const names = Array.from({ length: COUNT }, () => site.newName());
        const project = await Project.of(
          "traced",
          names.map((name) => declareVm(site, name, image, { uri })),
        );
        const { seconds } = await project.up();
        await site.requireRunning(names);
        await site.empty();
        return seconds;
      }
      const { far, near } = await interleave(rounds, { far: () => upAt(farUri), near: () => upAt(site.uri) });
      const against = [{ name: "a near host", samples: near, target: { atMost: 1.5 } }];
      return [{ work: `${COUNT} VMs on a host ${ROUND_TRIP_MS} ms away`, unit: "s", ours: far, against }];
    }),
  );
