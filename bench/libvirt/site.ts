/** A pool of a workload's own on one of the lab's hosts, and the VMs that are made there. */
import { chmodSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { newFolder, run, uniqueName } from "../lab";

export class Site {
  /** Also what the names of its VMs start with. */
  readonly pool = uniqueName();
  readonly folder = newFolder();
  private count = 0;

  constructor(readonly uri: string) {}

  newName(): string {
    return `${this.pool}-${++this.count}`;
  }

  virsh(...words: string[]): Promise<string> {
    return run("virsh", ["--quiet", `--connect=${this.uri}`, ...words]);
  }

  /** The path of the one volume whose name has all of these parts. */
  fileWith(...parts: string[]): string {
    const names = readdirSync(this.folder).filter((name) => parts.every((part) => name.includes(part)));
    if (names.length !== 1) throw new Error(`${names.length} volumes are named like ${parts.join("…")}.`);
    return join(this.folder, names.join());
  }

  async requireRunning(names: string[]): Promise<void> {
    const running = await this.vms("--state-running");
    const missing = names.filter((name) => !running.includes(name));
    if (missing.length > 0) throw new Error(`These VMs do not run: ${missing.join(", ")}.`);
  }

  async removeVms(): Promise<void> {
    for (const name of await this.vms()) await this.virsh("destroy", name);
    for (const name of await this.vms("--all")) await this.virsh("undefine", name);
  }

  async empty(): Promise<void> {
    await this.removeVms();
    for (const name of readdirSync(this.folder)) rmSync(join(this.folder, name));
    await this.virsh("pool-refresh", this.pool);
  }

  private async vms(...flags: string[]): Promise<string[]> {
    const names = await this.virsh("list", "--name", ...flags);
    return names.split("\n").filter((name) => name.startsWith(this.pool));
  }
}

export async function withSite<T>(uri: string, use: (site: Site) => Promise<T>): Promise<T> {
  const site = new Site(uri);
  // QEMU has an account of its own.
  chmodSync(site.folder, 0o711);
  await site.virsh("pool-create-as", site.pool, "dir", "--target", site.folder);
  try {
    return await use(site);
  } finally {
    await site.empty();
    await site.virsh("pool-destroy", site.pool);
  }
}
