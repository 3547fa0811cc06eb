import assert from "node:assert/strict";
import { readdirSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { idsNamed } from "../lab/glance/glance";
import { exitOf, run } from "../support/child-process";
import { CliStack } from "../support/cli";
import { must } from "../support/openstack";
import { scratchFolder, uniqueName } from "../support/scratch";
import { until } from "../support/wait";

const IMAGES = 20;
const KILLS = Number(process.env.KILLS ?? 1);

/** The command in docs/troubleshooting.md. */
const removeEmptyAttrs = (backend: string) =>
  run("find", join(backend, ".pulumi"), "-name", "*.attrs", "-size", "0", "-delete");

async function stackOf(program: string) {
  const backend = scratchFolder();
  const env = { PULUMI_BACKEND_URL: `file://${backend}`, PULUMI_PRIVATE_CLOUD_JOURNAL_DIR: scratchFolder() };
  return { backend, stack: await CliStack.of({ "index.js": program, disk: "a small image" }, { env }) };
}

function kill(pid: number) {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** Pulumi gives each plugin a process group of its own, so a signal to the CLI's group would miss them. */
async function killUpAt(stack: CliStack, nth: number, withPlugins: boolean) {
  const cli = stack.start("up", "--yes", "--skip-preview");
  let [created, printed] = [0, ""];
  let plugins: string[] = [];
  cli.stderr.on("data", (chunk) => (printed += chunk));
  createInterface(cli.stdout).on("line", (line) => {
    printed += `${line}\n`;
    if (!/GlanceImportedImage \S+ created/.test(line)) return;
    if (++created === 1 && withPlugins) plugins = stack.processes();
    if (created === nth) for (const pid of [cli.pid, ...plugins]) kill(Number(pid));
  });
  assert.equal((await exitOf(cli)).signal, "SIGKILL", printed);
}

describe("pulumi, killed with -9", () => {
  for (let round = 0; round < KILLS; round++) {
    // Steps of 7 reach every moment from 1 to 19, and on their second pass with the other kind of kill.
    const nth = ((4 + 7 * round) % (IMAGES - 1)) + 1;
    const withPlugins = round % 2 === 1;
    const killed = withPlugins ? "with its plugins" : "alone";

    it(`ends with exactly ${IMAGES} images when killed ${killed} at "created" number ${nth}`, async () => {
      const name = uniqueName("kill");
      const { backend, stack } = await stackOf(`
        const { GlanceImportedImage } = require("pulumi-private-cloud");
        for (let n = 0; n < ${IMAGES}; n++)
          new GlanceImportedImage("${name}-" + n, { location: "disk", diskFormat: "raw", method: "upload" });`);
      try {
        await killUpAt(stack, nth, withPlugins);
        await removeEmptyAttrs(backend);
        await stack.pulumi("cancel", "--yes");
        await stack.up();
        const inState = Object.values(await stack.resources()).map(({ id }) => id);
        await until("the killed run's processes have ended", () => stack.processes().length === 0);

        const { images } = await must("image", "GET", "/images?limit=1000&status=active");
        assert.equal(inState.length, IMAGES);
        assert.deepEqual((await idsNamed(name)).sort(), inState.sort(), stack.transcript);
        assert.equal(images.filter(({ id }) => inState.includes(id)).length, IMAGES);
      } finally {
        for (const pid of stack.processes()) kill(Number(pid));
        await Promise.all((await idsNamed(name)).map((id) => must("image", "DELETE", `/images/${id}`)));
      }
    });
  }

  it("has its state whole once an empty .attrs file is removed from its file back end", async () => {
    const { backend, stack } = await stackOf("");
    const before = await stack.exported();
    const folder = join(backend, ".pulumi", "stacks", "tests");
    const attrs = readdirSync(folder).find((file) => file.endsWith(".json.attrs"))!;
    truncateSync(join(folder, attrs));

    assert.match(await stack.failing("cancel", "--yes"), /failed to load checkpoint: EOF/);
    await removeEmptyAttrs(backend);
    assert.equal(await stack.exported(), before);
    await stack.up();
  });
});
