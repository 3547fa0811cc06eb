/** A pillar's sizes and profiles. A fault in one that no node uses is only a warning. */
import type { ClusterNicArgs, ClusterSizeArgs, LibvirtClusterArgs } from "../libvirt/cluster-args";
import type { DiskArgs } from "../libvirt/devices";
import type { Pillar } from "./pillar";
import type { Setting } from "./setting";
import { SaltFileError } from "./tree";
import { DEFAULT_PROFILE, defaultDisks, defaultNics, disksOf, nicsOf, sizeOf } from "./virt-profiles";

/** Reads each entry of a map when it is first needed. */
class Table<T> {
  private readonly values: Map<string, T>;
  private readonly entries: Map<string, Setting>;

  constructor(
    map: Setting | undefined,
    private readonly read: (entry: Setting) => T,
    builtIn?: T,
  ) {
    this.entries = new Map(map?.entries().map((entry) => [entry.key, entry]));
    this.values = new Map(builtIn && !this.entries.has(DEFAULT_PROFILE) ? [[DEFAULT_PROFILE, builtIn]] : []);
  }

  get names(): string[] {
    return [...new Set([...this.entries.keys(), ...this.values.keys()])];
  }

  get(name = ""): T | undefined {
    const entry = this.entries.get(name);
    if (entry && !this.values.has(name)) this.values.set(name, this.read(entry));
    return this.values.get(name);
  }

  all(): Record<string, T> {
    for (const [name, entry] of this.entries) {
      try {
        this.get(name);
      } catch (error) {
        if (!(error instanceof SaltFileError)) throw error;
        entry.skip(`is left out, since no node uses it and it has a fault. ${error.message}`);
      }
    }
    return Object.fromEntries(this.values);
  }
}

export class Catalog {
  private readonly sizes: Table<ClusterSizeArgs>;
  private readonly disks: Table<DiskArgs[]>;
  private readonly nics: Table<ClusterNicArgs[]>;
  /** The image of each profile's first disk, which need not be found if every node brings its own. */
  private readonly firstImages = new Map<string, Setting>();

  constructor(
    { root, role }: Pillar,
    private readonly locate: (image: Setting) => string,
  ) {
    const virt = root.get("virt");
    this.disks = new Table(virt?.get("disk"), (profile) => this.disksOf(profile), defaultDisks());
    this.nics = new Table(virt?.get("nic"), nicsOf, defaultNics());
    this.sizes = new Table(role.get("size"), (size) => sizeOf(size, this.disks.names, this.nics.names));
  }

  get sizeNames(): string[] {
    return this.sizes.names;
  }

  /** Reads all that a node of this size needs. */
  use(sizeName: string, hasOwnImage: boolean): { nicNames: string[]; firstImage?: Setting } {
    const { diskProfile = "", nicProfile } = this.sizes.get(sizeName) ?? {};
    const [firstDisk] = this.disks.get(diskProfile) ?? [];
    const firstImage = this.firstImages.get(diskProfile);
    if (firstDisk && firstImage && !hasOwnImage) firstDisk.image = this.locate(firstImage);
    return { nicNames: this.nics.get(nicProfile)?.flatMap(({ name }) => name ?? []) ?? [], firstImage };
  }

  tables(): Pick<LibvirtClusterArgs, "sizes" | "diskProfiles" | "nicProfiles"> {
    return { sizes: this.sizes.all(), diskProfiles: this.disks.all(), nicProfiles: this.nics.all() };
  }

  private disksOf(profile: Setting): DiskArgs[] {
    return disksOf(profile, (image, index) => {
      if (index > 0) return this.locate(image);
      this.firstImages.set(profile.key, image);
      return image.text();
    });
  }
}
