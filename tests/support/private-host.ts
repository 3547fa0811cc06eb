/** A libvirtd of a test's own, which it may kill, starve and leave with stopped pools. Guests outlive it. */
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { exitOf, run } from "./child-process";
import { labSetting, scratchFolder } from "./scratch";
import { virshAt } from "./virsh";
import { until } from "./wait";

const ENTER = join(__dirname, "../../lab/libvirt/enter.sh");

class PrivateHost {
  private readonly folder = scratchFolder();
  private daemon?: ChildProcess;
  readonly uri = `qemu+unix:///system?socket=${this.folder}/run/libvirt/libvirt-sock`;

  constructor() {
    // The cache holds what QEMU can do, which takes seconds to find out.
    for (const part of ["passwd", "group", "etc/qemu.conf", "cache"]) {
      cpSync(join(labSetting("LAB_STATE"), "libvirt", part), join(this.folder, part), { recursive: true });
    }
    // It has no virtlogd.
    appendFileSync(join(this.folder, "etc/qemu.conf"), 'stdio_handler = "file"\n');
    const own = `host_uuid = "${randomUUID()}"\nauth_unix_rw = "none"\nauth_unix_ro = "none"\n`;
    writeFileSync(join(this.folder, "etc/libvirtd.conf"), own);
  }

  async start() {
    const command = ["--mount", "--net", "sh", ENTER, this.folder, "/usr/sbin/libvirtd", "--timeout=600"];
    const daemon = (this.daemon = spawn("unshare", command, { stdio: "ignore" }));
    await until("the test's libvirtd answers", () => {
      assert.equal(daemon.exitCode, null, "libvirtd ended while starting");
      return this.virsh("uri").catch(() => undefined);
    });
  }

  async kill() {
    if (this.daemon?.kill("SIGKILL")) await exitOf(this.daemon);
    this.daemon = undefined;
  }

  async restart() {
    await this.kill();
    await this.start();
  }

  /** A path by which this process can read what the daemon has at `path`. */
  asDaemonSees(path: string) {
    return `/proc/${this.daemon!.pid}/root${path}`;
  }

  virsh(...words: string[]) {
    return virshAt(this.uri, ...words);
  }

  /** A folder with this much room. Only the daemon sees what is in it. */
  async smallFolder(size: string) {
    const folder = join(scratchFolder(), "small");
    mkdirSync(folder);
    await run(
      "nsenter",
      "--mount",
      `--target=${this.daemon!.pid}`,
      "mount",
      "-t",
      "tmpfs",
      "-o",
      `size=${size}`,
      "tmpfs",
      folder,
    );
    return folder;
  }
}

/** One that lasts as long as the enclosing suite. */
export function usePrivateHost() {
  let host: PrivateHost;
  before(() => (host = new PrivateHost()).start());
  after(() => host.kill());
  return () => host;
}
