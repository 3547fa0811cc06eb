/** One VM from an image that its pool already has, seeded and started. */
import { labSetting } from "../lab";
import { interleave, secondsOf, type Workload } from "../workload";
import { peer, samplesOf } from "./peers";
import { withSite } from "./site";
import { cacheBase, declareVm, unbootableImage, upOne, virtInstall } from "./vm";

export const oneVm: Workload = (rounds) => {
  const uri = labSetting("LIBVIRT_DEFAULT_URI");
  return withSite(uri, async (site) => {
    const image = await unbootableImage();
    const base = await cacheBase(site, image);
    async function stopping<T>(name: string, start: Promise<T>): Promise<T> {
      const result = await start;
      await site.requireRunning([name]);
      await site.virsh("destroy", name);
      return result;
    }
    const byPulumi = (name = site.newName()) => stopping(name, upOne(declareVm(site, name, image)));
    const byVirtInstall = peer(() => {
      const name = site.newName();
      return stopping(
        name,
        secondsOf(() => virtInstall(site, uri, name, base)),
      );
    });
    // These also bring QEMU and Python into memory.
    const defined = site.newName();
    await byPulumi(defined);
    await byVirtInstall();

    const { ours, theirs, start } = await interleave(rounds, {
      ours: byPulumi,
      theirs: byVirtInstall,
      start: () =>
        stopping(
          defined,
          secondsOf(() => site.virsh("start", defined)),
        ),
    });
    const virtInstalls = { name: "`virt-install`", samples: samplesOf(theirs) };
    return [
      {
        work: "One VM, seeded and started: check and create",
        unit: "s",
        ours: ours.map(({ own }) => own),
        against: [
          { ...virtInstalls, target: { atMost: 0.6 } },
          { name: "`virsh start` alone", samples: start },
        ],
      },
      {
        work: "One VM: the whole `up`",
        unit: "s",
        ours: ours.map(({ whole }) => whole),
        against: [virtInstalls],
      },
    ];
  });
};
