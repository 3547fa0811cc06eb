/** The memory that a VM with very large user data costs. */
import { randomBytes } from "node:crypto";
import { Project } from "../engine/project";
import { labSetting } from "../lab";
import { withPeakMiB } from "../streaming/provider-memory";
import { interleave, type Workload } from "../workload";
import { withSite } from "./site";
import { declareVm } from "./vm";

const MB = 10;

/** A hundred files of random text in lines, as when a program puts a release into its user data. */
function userData(): string {
  const content = () =>
    randomBytes(MB * 6900)
      .toString("base64")
      .replace(/.{1,76}/g, "      $&\n");
  const file = (_: unknown, index: number) => `  - path: /srv/${index}\n    content: |\n${content()}`;
  return `#cloud-config\nwrite_files:\n${Array.from({ length: 100 }, file).join("")}`;
}

export const largeUserData: Workload = (rounds) =>
  withSite(labSetting("LIBVIRT_DEFAULT_URI"), async (site) => {
    const args = {
      disks: [],
      running: false,
      seed: "cloud-init" as const,
      cloudInit: { userData: userData() },
    };
    async function upWith(providers: "traced" | "idle"): Promise<number> {
      const project = await Project.of(providers, [declareVm(site, site.newName(), "", args)]);
      const { peakMiB } = await withPeakMiB(() => project.up());
      await site.empty();
      return (peakMiB * 2 ** 20) / 1e6;
    }
    const { ours, floor } = await interleave(rounds, {
      ours: () => upWith("traced"),
      floor: () => upWith("idle"),
    });
    const work = `A VM with ${MB} MB of user data: the provider's peak memory`;
    return [
      {
        work,
        unit: "MB",
        ours,
        target: { atMost: 500 },
        against: [{ name: "engine floor", samples: floor }],
      },
    ];
  });
