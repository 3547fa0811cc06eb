/** What one resource of each class adds to the state file. The program's own few words are counted too. */
import { declarationOf, type Item, KINDS, publishImage } from "../openstack/items";
import { uniqueName } from "../lab";
import type { Workload } from "../workload";
import { idOf } from "./declaration";
import { Project } from "./project";

export const stateSize: Workload = async () => {
  const source = publishImage(1);
  const items = KINDS.map((kind): Item => ({ kind, name: uniqueName(), source }));
  const [network, volume] = [uniqueName(), uniqueName()];
  const disks = [
    { name: "system", image: source.url },
    { name: "data", volume: idOf(volume) },
  ];
  const vm = { type: "qemu", running: false, disks, nics: [{ network: "default" }], hostname: "bench" };
  const project = await Project.of("traced", [
    ...items.map(declarationOf),
    { className: "LibvirtNetwork", name: network, args: { mode: "isolated", cidr: "10.126.9.0/24" } },
    { className: "LibvirtVolume", name: volume, args: { sizeGiB: 0.01 } },
    { className: "LibvirtDomain", name: uniqueName(), args: vm },
  ]);
  try {
    await project.untimed("up");
    const ours = (await project.exported()).filter(({ type }) => type.includes("/private-cloud:"));
    return ours
      .toSorted((a, b) => a.type.localeCompare(b.type))
      .map((resource) => ({
        work: `State of a ${resource.type.replace(/.*:/, "")}`,
        unit: "kB",
        ours: [Buffer.byteLength(JSON.stringify(resource)) / 1000],
        target: { atMost: 4 },
      }));
  } finally {
    await project.untimed("destroy");
  }
};
