/** Twenty VMs over SSH, from an image that the host does not have yet. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../engine/project";
import { labSetting, run } from "../lab";
import { type Figure, interleave, secondsOf, type Target, type Workload } from "../workload";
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
  await site.empty();
  const uploads = Math.round((after.bytes - before.bytes) / (IMAGE_MIB * 2 ** 20));
  return { seconds, connections: after.connections - before.connections, uploads };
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
        return measure(site, names, () => project.up());
      },
      theirs: peer(() => {
        const names = newNames();
        return measure(site, names, async () => {
          const upload = `vol-create-as ${site.pool} base 0; vol-upload --pool ${site.pool} base ${image}`;
          await run("virsh", [`--connect=${uri}`, upload]);
          for (const name of names) await virtInstall(site, uri, name, join(site.folder, "base"));
        });
      }),
    });
    const figure = (what: string, key: keyof (typeof ours)[number], ratio?: Target): Figure => ({
      work: `${COUNT} VMs over SSH: ${what}`,
      unit: key === "seconds" ? "s" : "",
      ours: ours.map((one) => one[key]),
      target: ratio ? undefined : { atMost: 1 },
      against: [
        { name: "a `virt-install` loop", samples: samplesOf(theirs.map((one) => one?.[key])), target: ratio },
      ],
    });
    return [
      figure("the whole `up`", "seconds", { atMost: 0.5 }),
      figure("connections", "connections"),
      figure("uploads of the base", "uploads"),
    ];
  });
