/** `adopt` on a host with 200 VMs of virt-install's shape, each with a disk. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { labSetting, newFolder, run } from "../lab";
import { interleave, secondsOf, type Workload } from "../workload";
import { withSite } from "./site";

const COUNT = 200;

export const adopt: Workload = (rounds) => {
  const uri = labSetting("LIBVIRT_DEFAULT_URI");
  return withSite(uri, async (site) => {
    const shape = ["--memory=64", "--osinfo=debian11", "--import", "--check=all=off", "--print-xml"];
    const disk = `--disk=${site.folder}/NAME.qcow2,size=1`;
    const xml = await run("virt-install", [`--connect=${uri}`, "--name=NAME", disk, "--dry-run", ...shape]);
    const folder = newFolder();
    const names = Array.from({ length: COUNT }, () => site.newName());
    for (const name of names) {
      writeFileSync(join(folder, name), xml.replaceAll("NAME", name).replace(/<uuid>.*|<mac .*/g, ""));
    }
    const eachVm = (commands: (name: string) => string) => site.virsh(names.map(commands).join(";"));
    await eachVm(
      (name) => `vol-create-as ${site.pool} ${name}.qcow2 1G --format qcow2; define ${folder}/${name}`,
    );

    const { ours, floor } = await interleave(rounds, {
      ours: () =>
        secondsOf(async () => {
          const program = await run("node", [
            "dist/cli/index.js",
            "adopt",
            "--uri",
            uri,
            "--name",
            `${site.pool}-*`,
          ]);
          const made = program.match(/new Libvirt(Domain|Volume)/g)?.length;
          if (made !== 2 * COUNT) throw new Error(`The program has ${made} VMs and volumes.`);
        }),
      floor: () =>
        secondsOf(() => eachVm((name) => `dumpxml ${name}; vol-dumpxml ${name}.qcow2 ${site.pool}`)),
    });
    const against = [{ name: "one `virsh` that prints their XML", samples: floor }];
    return [
      { work: `\`adopt\` of ${COUNT} VMs and their disks`, unit: "s", ours, target: { atMost: 10 }, against },
    ];
  });
};
