/** A hostname, a key and a file, written into an overlay on the lab's Debian image. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { labSetting, newFolder, run } from "../lab";
import { interleave, secondsOf, type Workload } from "../workload";
import { fewer, peer, samplesOf } from "./peers";
import { withSite } from "./site";
import { cacheBase, declareVm, SSH_KEY, upOne } from "./vm";

const FILE = { path: "/etc/role", content: "benchmark" };
/** Where lab/guests/images.sh puts the root filesystem. */
const ROOT_OFFSET = 4 * 2 ** 20;

async function requireSeeded(disk: string, hostname: string): Promise<void> {
  const raw = join(newFolder(), "raw");
  await run("qemu-img", ["convert", "-f", "qcow2", "-O", "raw", disk, raw]);
  const expected = {
    "/etc/hostname": hostname,
    "/root/.ssh/authorized_keys": SSH_KEY,
    [FILE.path]: FILE.content,
  };
  for (const [path, text] of Object.entries(expected)) {
    const found = await run("/usr/sbin/debugfs", ["-R", `cat ${path}`, `${raw}?offset=${ROOT_OFFSET}`]);
    if (!found.includes(text)) throw new Error(`${path} was not seeded in ${disk}.`);
  }
  rmSync(raw);
}

export const offlineSeed: Workload = (rounds) =>
  withSite(labSetting("LIBVIRT_DEFAULT_URI"), async (site) => {
    const image = labSetting("LAB_GUEST_IMAGE");
    const base = await cacheBase(site, image);
    const { ours, theirs } = await interleave(fewer(rounds), {
      async ours() {
        const name = site.newName();
        const { own } = await upOne(
          declareVm(site, name, image, { seed: "qemu-nbd", files: [FILE], running: false }),
        );
        await requireSeeded(site.fileWith(`${name}-`, "disk0"), name);
        return own;
      },
      theirs: peer(async (tools) => {
        const name = site.newName();
        const disk = join(site.folder, name);
        await run("qemu-img", ["create", "-f", "qcow2", "-F", "qcow2", "-b", base, disk]);
        const seconds = await secondsOf(() =>
          run(
            join(tools, "virt-customize"),
            [
              ...["--no-network", "--format", "qcow2", "--add", disk, "--hostname", name],
              ...["--ssh-inject", `root:string:${SSH_KEY}`, "--write", `${FILE.path}:${FILE.content}`],
            ],
            { cwd: site.folder },
          ),
        );
        await requireSeeded(disk, name);
        return seconds;
      }),
    });
    const against = [{ name: "`virt-customize`", samples: samplesOf(theirs), target: { atMost: 0.05 } }];
    return [{ work: "A stopped VM with a qemu-nbd seed: check and create", unit: "s", ours, against }];
  });
