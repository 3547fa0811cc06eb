/** Twenty VMs over SSH, from an image that the host does not have yet. */
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { Project } from "../engine/project";
import { labSetting, run } from "../lab";
import { type Figure, interleave, secondsOf, type Workload } from "../workload";
import { fewer, peer, samplesOf } from "./peers";
import { type Site, withSite } from "./site";
import { declareVm, IMAGE_MIB, unbootableImage, virtInstall } from "./vm";

const COUNT = 20;

/** By the SSH server's log and the kernel's count, not by what a contender says of itself. */
function traffic() {
  const log = readFileSync(join(labSetting("LAB_STATE"), "log/libvirt-other-ssh.log"), "utf8");
  const bytes = Number(/^\s*lo:\s*(\d+)/m.exec(readFileSync("/proc/net/dev", "utf8"))?.[1]);
  return { connections: log.split("Child connection from").length, bytes };
}

async function measure(site: Site, names: string[], make: () => Promise<unknown>) {
  const before = traffic();
  const seconds = await secondsOf(make);
  const after = traffic();
  await site.requireRunning(names);
  const uploads = Math.round((after.bytes - before.bytes) / (IMAGE_MIB * 2 ** 20));
  return { seconds, connections: after.connections - before.connections, uploads };
}

/** What QEMU and libvirt need to start these VMs, whoever asks. */
async function startAgain(site: Site, names: string[]): Promise<number> {
  for (const name of names) await site.virsh("destroy", name);
  const limit = pLimit(2 * availableParallelism());
  return secondsOf(() => Promise.all(names.map((name) => limit(() => site.virsh("start", name)))));
}

export const fleet: Workload = (rounds) =>
  withSite(labSetting("LAB_LIBVIRT_OTHER_URI"), async (site) => {
    const uri = labSetting("LAB_LIBVIRT_SSH_URI");
    const image = await unbootableImage();
    const newNames = () => Array.from({ length: COUNT }, () => site.newName());
    const { ours, theirs } = await interleave(fewer(rounds), {
      async ours() {
        const names = newNames();
        const project = await Project.of(
          "traced",
          names.map((name) => declareVm(site, name, image, { uri })),
        );
        const up = await measure(site, names, () => project.up());
        const starts = await startAgain(site, names);
        await site.empty();
        return { ...up, starts };
      },
      theirs: peer(() => {
        const names = newNames();
        return measure(site, names, async () => {
          const upload = `vol-create-as ${site.pool} base 0; vol-upload --pool ${site.pool} base ${image}`;
          await run("virsh", [`--connect=${uri}`, upload]);
          for (const name of names) await virtInstall(site, uri, name, join(site.folder, "base"));
        }).finally(() => site.empty());
      }),
    });
    const loop = (key: "seconds" | "connections" | "uploads") => ({
      name: "a `virt-install` loop",
      samples: samplesOf(theirs.map((one) => one?.[key])),
    });
    const count = (what: string, key: "connections" | "uploads"): Figure => ({
      work: `${COUNT} VMs over SSH: ${what}`,
      unit: "",
      ours: ours.map((one) => one[key]),
      target: { atMost: 1 },
      against: [loop(key)],
    });
    return [
      {
        work: `${COUNT} VMs over SSH: the whole \`up\``,
        unit: "s",
        ours: ours.map(({ seconds }) => seconds),
        against: [
          { ...loop("seconds"), target: { atMost: 0.5 } },
          { name: "`virsh start` alone", samples: ours.map(({ starts }) => starts) },
        ],
      },
      count("connections", "connections"),
      count("uploads of the base", "uploads"),
    ];
  });
