/** The `openstack` client, with one command for each object. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { newFolder, run } from "../lab";
import { CONTAINER, type Item, SERVER, TEMPLATE } from "./items";

function commandFor({ kind, source }: Item): string[] {
  switch (kind) {
    case "image":
      // Its `image import --wait` does not wait, so it is given the file itself.
      return ["image", "create", "--disk-format=raw", `--file=${source.path}`];
    case "stack": {
      const template = join(newFolder(), "template.json");
      writeFileSync(template, TEMPLATE);
      return ["stack", "create", "--wait", `--template=${template}`, "--parameter=after=nothing"];
    }
    case "server": {
      const { image, flavor, network } = SERVER;
      return ["server", "create", "--wait", `--image=${image}`, `--flavor=${flavor}`, `--network=${network}`];
    }
    case "container": {
      const { cpu, memoryMiB, network } = CONTAINER;
      return [
        "appcontainer",
        "run",
        "--wait",
        `--cpu=${cpu}`,
        `--memory=${memoryMiB}`,
        `--net=network=${network}`,
      ];
    }
  }
}

export async function makeByClient(item: Item): Promise<void> {
  const last = item.kind === "container" ? [`--name=${item.name}`, CONTAINER.image] : [item.name];
  await run("openstack", [...commandFor(item), ...last]);
}
