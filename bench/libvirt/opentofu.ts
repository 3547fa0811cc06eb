/** Twenty VMs created, resized and destroyed, beside OpenTofu with terraform-provider-libvirt. */
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LibvirtDomainArgs } from "pulumi-private-cloud";
import { Project } from "../engine/project";
import { labSetting, newFolder, run } from "../lab";
import { interleave, secondsOf, type Workload } from "../workload";
import { type Site, withSite } from "./site";
import { declareVm, DISK_GIB, MEMORY_MIB, SSH_KEY, unbootableImage } from "./vm";

const COUNT = 20;
const RESIZED_MIB = 192;
const STEPS = ["created", "resized", "destroyed"] as const;

interface Tool {
  up(memoryMiB: number): Promise<unknown>;
  destroy(): Promise<unknown>;
}

/** The VM that the peer makes. No guest is there to shut down, and the peer never asks one. */
const LIKE_THE_PEER: LibvirtDomainArgs = {
  machine: "pc",
  cpuMode: "custom",
  vnc: true,
  console: false,
  shutdownTimeoutSeconds: 0,
};

async function pulumi(
  providers: "traced" | "idle",
  site: Site,
  names: string[],
  image: string,
): Promise<Tool> {
  const project = await Project.of(providers);
  return {
    up(memoryMiB) {
      project.declare(names.map((name) => declareVm(site, name, image, { ...LIKE_THE_PEER, memoryMiB })));
      return project.up();
    },
    destroy: () => project.destroy(),
  };
}

function configurationOf({ uri, pool }: Site, names: string[], image: string, memory: number): object {
  const each = { for_each: Object.fromEntries(names.map((name) => [name, name])) };
  const libvirt_volume = {
    base: { name: "base", pool, source: image },
    disk: {
      ...each,
      name: "${each.key}.qcow2",
      pool,
      base_volume_id: "${libvirt_volume.base.id}",
      size: DISK_GIB * 2 ** 30,
    },
  };
  const user_data = `#cloud-config\n${JSON.stringify({ ssh_authorized_keys: [SSH_KEY] })}\n`;
  const vm = {
    ...each,
    name: "${each.key}",
    type: "qemu",
    memory,
    autostart: true,
    cloudinit: "${libvirt_cloudinit_disk.seed[each.key].id}",
    disk: [{ volume_id: "${libvirt_volume.disk[each.key].id}" }],
    network_interface: [{ network_name: "default" }],
    graphics: [{ type: "vnc" }],
  };
  return {
    terraform: { required_providers: { libvirt: { source: "dmacvicar/libvirt" } } },
    provider: { libvirt: { uri } },
    resource: {
      libvirt_volume,
      libvirt_cloudinit_disk: { seed: { ...each, name: "${each.key}.iso", pool, user_data } },
      libvirt_domain: { vm },
    },
  };
}

function openTofu(site: Site, names: string[], image: string): Tool {
  const [home, cwd] = [labSetting("LAB_OPENTOFU_LIBVIRT"), newFolder()];
  const env = { TF_CLI_CONFIG_FILE: join(home, "tofurc") };
  // Pulumi does not refresh first either.
  const options = ["-auto-approve", "-no-color", "-refresh=false"];
  const tofu = (verb: string) => run(join(home, "tofu"), [verb, ...options], { cwd, env });
  return {
    up(memory) {
      writeFileSync(join(cwd, "main.tf.json"), JSON.stringify(configurationOf(site, names, image, memory)));
      return tofu("apply");
    },
    destroy: () => tofu("destroy"),
  };
}

async function timeSteps(site: Site, toolFor: (names: string[]) => Tool | Promise<Tool>) {
  const names = Array.from({ length: COUNT }, () => site.newName());
  const tool = await toolFor(names);
  async function up(memoryMiB: number): Promise<number> {
    const seconds = await secondsOf(() => tool.up(memoryMiB));
    await site.requireRunning(names);
    for (const name of names) {
      const isResized = (await site.virsh("dumpxml", name)).includes(`>${memoryMiB * 1024}</memory>`);
      if (!isResized) throw new Error(`${name} does not run with ${memoryMiB} MiB.`);
    }
    return seconds;
  }
  const [created, resized] = [await up(MEMORY_MIB), await up(RESIZED_MIB)];
  const destroyed = await secondsOf(() => tool.destroy());
  if (readdirSync(site.folder).length > 0) throw new Error("The pool is not empty.");
  return { created, resized, destroyed };
}

async function engineFloor(site: Site, image: string) {
  const tool = await pulumi(
    "idle",
    site,
    Array.from({ length: COUNT }, () => site.newName()),
    image,
  );
  return {
    created: await secondsOf(() => tool.up(MEMORY_MIB)),
    resized: await secondsOf(() => tool.up(RESIZED_MIB)),
    destroyed: await secondsOf(() => tool.destroy()),
  };
}

export const besideOpenTofu: Workload = (rounds) =>
  withSite(labSetting("LAB_LIBVIRT_OTHER_URI"), async (site) => {
    const image = await unbootableImage();
    const isInstalled = Boolean(process.env.LAB_OPENTOFU_LIBVIRT);
    const { ours, floor, theirs } = await interleave(rounds, {
      ours: () => timeSteps(site, (names) => pulumi("traced", site, names, image)),
      floor: () => engineFloor(site, image),
      theirs: async () =>
        isInstalled ? await timeSteps(site, (names) => openTofu(site, names, image)) : undefined,
    });
    return STEPS.map((step) => {
      const samples = isInstalled ? theirs.flatMap((one) => one?.[step] ?? []) : "not installed";
      const against = [
        { name: "OpenTofu", samples, target: { atMost: 1 } },
        { name: "engine floor", samples: floor.map((one) => one[step]) },
      ];
      return { work: `${COUNT} VMs ${step}`, unit: "s", ours: ours.map((one) => one[step]), against };
    });
  });
