/** Two hosts for a VM to move between, and what each of them holds of it. */
import assert from "node:assert/strict";
import { chmodSync, mkdtempSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseXml } from "../../provider/libvirt/xml";
import { LibvirtDomain } from "../../sdk";
import { run } from "./child-process";
import { disksIn, STOPPED } from "./domains";
import { localFile, rawImage } from "./images";
import { labSetting, uniqueName } from "./scratch";
import { Subject } from "./subject";
import { virshAt } from "./virsh";

const MIB = 2 ** 20;
const WRITTEN = "-P 0x5a 1M 128k";

/** One host's pool of a test's own. */
export class Side {
  constructor(
    readonly uri: string,
    readonly folder: string,
  ) {}

  virsh = (...words: string[]) => virshAt(this.uri, ...words);
  files = () => readdirSync(this.folder).sort();

  /** Nothing if the host does not have the VM. */
  async stateOf(id: string) {
    return (await this.virsh("list", "--all", "--uuid")).includes(id)
      ? this.virsh("domstate", id)
      : undefined;
  }

  async disksOf(id: string) {
    return disksIn(parseXml(await this.virsh("dumpxml", id))).map(({ path }) => path);
  }
}

/** A pool of one name on both of the lab's hosts, and VMs in it that are removed from both in the end. */
export class TwoHosts {
  readonly pool = uniqueName("pool");
  readonly image = localFile(rawImage(2 * MIB));
  readonly a: Side;
  readonly b: Side;

  constructor(readonly storage: "copied" | "shared") {
    const newFolder = () => mkdtempSync(join(tmpdir(), "pool-"));
    this.a = new Side(labSetting("LIBVIRT_DEFAULT_URI"), newFolder());
    this.b = new Side(
      labSetting("LAB_LIBVIRT_OTHER_URI"),
      storage === "shared" ? this.a.folder : newFolder(),
    );
  }

  async open() {
    for (const side of [this.a, this.b]) {
      // QEMU has an account of its own.
      chmodSync(side.folder, 0o711);
      await side.virsh("pool-create-as", this.pool, "dir", "--target", side.folder);
    }
    return this;
  }

  async close() {
    for (const side of [this.a, this.b]) {
      const names = (await side.virsh("list", "--all", "--name")).split(/\s+/);
      for (const name of names.filter((one) => one.startsWith(this.pool))) {
        if ((await side.virsh("domstate", name)) !== "shut off") await side.virsh("destroy", name);
        await side
          .virsh("undefine", "--nvram", "--snapshots-metadata", "--managed-save", name)
          .catch(() => undefined);
      }
      await side.virsh("pool-destroy", this.pool);
    }
    for (const { folder } of [this.a, this.b]) rmSync(folder, { recursive: true, force: true });
  }

  /** The arguments of a VM with an overlay and a seed, and no guest. */
  on({ uri }: { uri: string }, more = {}) {
    return {
      ...STOPPED,
      uri,
      onHostChange: "migrate",
      migrationAddress: "127.0.0.1",
      pool: this.pool,
      seed: "cloud-init",
      disks: [{ image: this.image }],
      ...more,
    };
  }

  /** Skips the half minute after which a dead run's lock on a base image counts as abandoned. */
  ageLocks() {
    for (const { folder, files } of [this.a, this.b]) {
      for (const name of files().filter((one) => one.includes(".lock-")))
        utimesSync(join(folder, name), 0, 0);
    }
  }

  subject = () => new Subject(LibvirtDomain, uniqueName(`${this.pool}-`));

  /** A VM whose first disk has data that its image lacks. */
  async newVm(args, vm = this.subject()) {
    await vm.up({ ...args, running: false });
    await run("qemu-io", "-c", `write ${WRITTEN}`, vm.outputs.diskPaths[0]);
    if (args.running) await vm.up(args);
    return vm;
  }

  /** The first disk, as the host's definition names it, has the image with that data on top. */
  async assertHasData(side: Side, id: string) {
    const [path] = await side.disksOf(id);
    const expected = localFile("");
    await run("cp", this.image, expected);
    await run("qemu-io", "-f", "raw", "-c", `write ${WRITTEN}`, expected);
    await run("qemu-img", "compare", "--force-share", "-F", "raw", path, expected);
  }

  /** The VM and its files are on this host, the other has nothing, and no record of a move is left. */
  async assertOnlyOn(side: Side, id: string, state: string) {
    const other = side === this.a ? this.b : this.a;
    assert.deepEqual([await side.stateOf(id), await other.stateOf(id)], [state, undefined]);
    if (this.storage === "copied")
      assert.deepEqual(
        other.files().filter((name) => name.includes(id)),
        [],
      );
    const own = side.files().filter((name) => name.includes(id));
    assert.deepEqual(
      (await side.disksOf(id)).sort(),
      own.map((name) => join(side.folder, name)),
    );
    assert.doesNotMatch(await side.virsh("dumpxml", "--inactive", id), /:migration/);
  }
}

/** A new pair of pools for each test of the enclosing suite. */
export function useTwoHosts() {
  const opened: TwoHosts[] = [];
  afterEach(async () => {
    for (const hosts of opened.splice(0)) await hosts.close();
  });
  return (storage: TwoHosts["storage"] = "copied") => opened[opened.push(new TwoHosts(storage)) - 1].open();
}
