/** The same VM, as a resource and as a call of virt-install. */
import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LibvirtDomainArgs } from "pulumi-private-cloud";
import type { Declaration } from "../engine/declaration";
import { Project } from "../engine/project";
import { spanOf } from "../engine/trace";
import { newFolder, run } from "../lab";
import type { Site } from "./site";

export const IMAGE_MIB = 256;
export const SSH_KEY =
  "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB bench";
export const MEMORY_MIB = 128;
export const DISK_GIB = 2;

/** It has no boot sector, so a guest halts in its firmware, and no boot is measured. */
export async function unbootableImage(): Promise<string> {
  const raw = join(newFolder(), "image");
  writeFileSync(raw, randomBytes(IMAGE_MIB * 2 ** 20).fill(0, 0, 512));
  await run("qemu-img", ["convert", "-f", "raw", "-O", "qcow2", raw, `${raw}.qcow2`]);
  rmSync(raw);
  return `${raw}.qcow2`;
}

export function declareVm(
  { uri, pool }: Site,
  name: string,
  image: string,
  more: LibvirtDomainArgs = {},
): Declaration {
  const args: LibvirtDomainArgs = {
    uri,
    name,
    pool,
    type: "qemu",
    memoryMiB: MEMORY_MIB,
    disks: [{ image, sizeGiB: DISK_GIB }],
    nics: [{ network: "default" }],
    sshKeys: [SSH_KEY],
    ...more,
  };
  return { className: "LibvirtDomain", name, args };
}

/** `own` is the time that the resource's `check` and `create` take. */
export async function upOne(resource: Declaration) {
  const up = await (await Project.of("traced", [resource])).up();
  const [check, create] = [spanOf(up, "check", resource.name), spanOf(up, "create", resource.name)];
  return { whole: up.seconds, own: check.end - check.start + (create.end - create.start), create };
}

/** Puts the image in the pool as the provider does, and returns its path there. */
export async function cacheBase(site: Site, image: string): Promise<string> {
  await upOne(declareVm(site, site.newName(), image, { running: false, seed: false }));
  return site.fileWith("pulumi-base-");
}

export async function virtInstall(site: Site, uri: string, name: string, base: string): Promise<void> {
  const folder = newFolder();
  const [userData, metaData] = [join(folder, "user-data"), join(folder, "meta-data")];
  writeFileSync(userData, `#cloud-config\n${JSON.stringify({ ssh_authorized_keys: [SSH_KEY] })}\n`);
  writeFileSync(metaData, JSON.stringify({ "instance-id": name, "local-hostname": name }));
  const options = {
    connect: uri,
    name,
    "virt-type": "qemu",
    osinfo: "debian11",
    memory: MEMORY_MIB,
    vcpus: 1,
    disk: `pool=${site.pool},size=${DISK_GIB},format=qcow2,backing_store=${base},backing_format=qcow2`,
    network: "network=default",
    graphics: "none",
    video: "vga",
    controller: "usb,model=none",
    "cloud-init": `user-data=${userData},meta-data=${metaData}`,
  };
  const words = Object.entries(options).map(([option, value]) => `--${option}=${value}`);
  await run("virt-install", [...words, "--import", "--autostart", "--noautoconsole", "--quiet"], {
    env: { XDG_CACHE_HOME: folder },
  });
}
