/** A running VM moved between the lab's hosts, with its overlay copied and its base image on both already. */
import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Project } from "../engine/project";
import { spanOf } from "../engine/trace";
import { labSetting, newFolder, run } from "../lab";
import { interleave, secondsOf, type Workload } from "../workload";
import { type Site, withSite } from "./site";
import { cacheBase, declareVm, unbootableImage } from "./vm";

const WRITTEN_MIB = 1024;
const ADDRESS = "127.0.0.1";

/** Each `move` takes it to the other host. */
async function vmWithData(from: Site, to: Site, image: string) {
  const name = from.newName();
  const on = (site: Site, running = true) => [
    declareVm(site, name, image, {
      running,
      seed: false,
      onHostChange: "migrate",
      migrationAddress: ADDRESS,
    }),
  ];
  const project = await Project.of("traced", on(from, false));
  await project.untimed("up");
  await run("qemu-io", ["-c", `write -P 0x5a 0 ${WRITTEN_MIB}M`, from.fileWith(name)]);
  project.declare(on(from));
  await project.untimed("up");

  async function move<T>(how: (source: Site, target: Site) => Promise<T>): Promise<T> {
    // Neither contender is to wait for what the other has left unwritten.
    await run("sync", []);
    const result = await how(from, to);
    [from, to] = [to, from];
    if ((await from.virsh("domstate", name)).trim() !== "running") throw new Error(`${name} does not run.`);
    return result;
  }
  async function byPulumi(_source: Site, target: Site) {
    project.declare(on(target));
    const up = await project.up();
    const { start, end } = spanOf(up, "update", name);
    return { whole: up.seconds, own: end - start };
  }
  async function remove() {
    await from.virsh("destroy", name);
    await from.virsh("undefine", name);
  }
  return { name, move, byPulumi, remove };
}

/** `virsh migrate` needs the overlay made on the target first, and leaves the source's behind. */
async function byVirsh(name: string, source: Site, target: Site) {
  const [disk, xml] = [source.fileWith(name), join(newFolder(), "domain.xml")];
  const backing = [`--backing-vol=${target.fileWith("pulumi-base-")}`, "--backing-vol-format=qcow2"];
  const create = await secondsOf(() =>
    target.virsh("vol-create-as", target.pool, basename(disk), "2G", "--format=qcow2", ...backing),
  );
  writeFileSync(
    xml,
    (await source.virsh("dumpxml", "--migratable", name)).replaceAll(source.folder, target.folder),
  );
  const flags = ["--live", "--persistent", "--undefinesource", "--copy-storage-inc", "--auto-converge"];
  const paths = [`--xml=${xml}`, `--persistent-xml=${xml}`, `--migrateuri=tcp://${ADDRESS}`];
  const migrate = await secondsOf(() => source.virsh("migrate", ...flags, ...paths, name, target.uri));
  const remove = await secondsOf(() => source.virsh("vol-delete", disk));
  return { migrate, whole: create + migrate + remove };
}

export const migration: Workload = (rounds) =>
  withSite(labSetting("LIBVIRT_DEFAULT_URI"), (a) =>
    withSite(labSetting("LAB_LIBVIRT_OTHER_URI"), async (b) => {
      const image = await unbootableImage();
      for (const site of [a, b]) await cacheBase(site, image);
      const [first, second] = [await vmWithData(a, b, image), await vmWithData(a, b, image)];
      try {
        const { ours, theirs } = await interleave(rounds, {
          ours: () => first.move(first.byPulumi),
          theirs: () => second.move((source, target) => byVirsh(second.name, source, target)),
        });
        const virsh = {
          name: "`virsh vol-create-as`, `migrate` and `vol-delete`",
          samples: theirs.map(({ whole }) => whole),
        };
        const alone = { name: "`virsh migrate` alone", samples: theirs.map(({ migrate }) => migrate) };
        const work = `A live move with ${WRITTEN_MIB} MiB to copy`;
        return [
          {
            work: `${work}: the update`,
            unit: "s",
            ours: ours.map(({ own }) => own),
            against: [{ ...virsh, target: { atMost: 1.15 } }, alone],
          },
          {
            work: `${work}: the whole \`up\``,
            unit: "s",
            ours: ours.map(({ whole }) => whole),
            against: [virsh],
          },
        ];
      } finally {
        for (const vm of [first, second]) await vm.remove();
      }
    }),
  );
