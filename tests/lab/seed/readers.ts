/** Other people's readers of what a seed writes: xorriso, cloud-init and its PyYAML. */
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type SeedSettings, minionKeyFor, seedDrive } from "../../../provider/seed";
import { execFileSync } from "../../support/child-process";
import { labSetting, scratchFolder } from "../../support/scratch";
import { within } from "../../support/wait";

export const MACS = ["52:54:00:12:34:56", "52:54:00:12:34:57"];

/** Returns the image's path, and that of a folder with its files. */
export function unpack(image: Buffer, ...options: string[]) {
  const folder = scratchFolder();
  const [iso, files] = [join(folder, "drive.iso"), join(folder, "files")];
  writeFileSync(iso, image);
  const args = [
    "-return_with",
    "WARNING",
    "32",
    "-osirrox",
    "on",
    ...options,
    "-indev",
    iso,
    "-extract",
    "/",
    files,
  ];
  execFileSync("xorriso", args, { stdio: "pipe" });
  return { iso, files };
}

/** Call it in a `describe`. One Python process serves all its tests. */
export function useCloudInit() {
  let python: ChildProcess;
  let replies: AsyncIterator<string>;
  before(() => {
    const env = { PYTHONPATH: join(labSetting("LAB_GUEST_ROOT"), "usr/lib/python3/dist-packages") };
    python = spawn("/usr/bin/python3", ["-B", join(__dirname, "cloud_init.py")], {
      env,
      stdio: ["pipe", "pipe", "inherit"],
    });
    replies = createInterface(python.stdout!)[Symbol.asyncIterator]();
  });
  after(() => python?.stdin!.end());

  async function ask(...request: unknown[]) {
    python.stdin!.write(`${JSON.stringify(request)}\n`);
    const { value, error } = JSON.parse((await within("cloud-init answers", replies.next())).value);
    assert.equal(error, undefined);
    return value;
  }

  async function readImage(image: Buffer) {
    const { iso, files } = unpack(image);
    return { iso, files, ...(await ask("drive", files, { [MACS[0]]: "eth0", [MACS[1]]: "eth1" })) };
  }

  return {
    loadYaml: (text: string) => ask("yaml", text),
    renderNetwork: (config: unknown) => ask("network", config),
    readImage,
    async read(settings: SeedSettings, instanceId = "first") {
      const minionKey = await minionKeyFor(settings);
      const image = seedDrive(settings, { name: "web", instanceId, macs: MACS, minionKey });
      return { minionKey, ...(await readImage(image!)) };
    },
  };
}
