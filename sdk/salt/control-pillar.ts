/** Reads the clusters of VMs in the pillar of salt-formula-salt. */
import { existsSync } from "node:fs";
import type { Input } from "@pulumi/pulumi";
import { mergeInputs, withoutUndefined } from "../core/inputs";
import type { SaltMinionArgs } from "../core/seed";
import type { ClusterDefaultsArgs, ClusterNodeArgs, LibvirtClusterArgs } from "../libvirt/cluster-args";
import { DEFAULT_MASTER, mastersOf } from "./minion";
import { checkOptions, type ReaderOptions } from "./options";
import { type Pillar, readPillar } from "./pillar";
import type { Setting } from "./setting";
import { SaltFileError } from "./tree";
import { Catalog } from "./virt-catalog";
import { nameAmong } from "./virt-profiles";
import { commonSettingsOf, hardwareOf, macsOf } from "./virt-settings";

/** Settings that are merged over what the pillar says of a node. */
export interface NodeOverrides extends Omit<ClusterNodeArgs, "saltMinion"> {
  /** Merged over the pillar's minion, so `master` can be left out. */
  saltMinion?: Partial<SaltMinionArgs>;
}

/** What `readControlPillar` takes. */
export interface ControlPillarOptions extends ReaderOptions {
  /**
   * The libvirt URI of each `provider`.
   * @default qemu+ssh://PROVIDER/system
   */
  hosts?: Record<string, Input<string>>;
  /**
   * The URL or local path of each image, by what the pillar calls it. A key that ends in `/` is a prefix.
   * @example { "salt://images/": "https://files.example.org/images/", "ubuntu.qcow": "/srv/noble.qcow2" }
   */
  images?: Record<string, string>;
  /**
   * Settings to merge over those of single nodes, by the node's name, or by `NAME.DOMAIN`.
   * @example { db1: { memoryMiB: 16384, opts: { protect: true } } }
   */
  nodes?: Record<string, NodeOverrides>;
  /**
   * Imports each VM that its host already has, and makes the rest. The VMs are protected while this is on.
   * @default false
   */
  importExisting?: boolean;
}

function masterHostsOf(formula: Setting): Setting[] {
  const minion = formula.get("minion")?.shared();
  minion?.get("enabled");
  const masters = (minion?.get("masters") ?? minion?.get("master"))?.items() ?? [];
  return masters.flatMap((master) => (master.kind === "map" ? (master.shared().get("host") ?? []) : master));
}

class ControlReader {
  private readonly catalog: Catalog;
  private readonly masters: Setting[];
  private readonly vmNames = new Set<string>();
  private readonly overrideKeys = new Set<string>();

  constructor(
    private readonly pillar: Pillar,
    private readonly options: ControlPillarOptions,
  ) {
    this.catalog = new Catalog(pillar, (image) => this.locate(image));
    this.masters = masterHostsOf(pillar.formula);
  }

  clusters(): Record<string, LibvirtClusterArgs> {
    const { role } = this.pillar;
    role.get("virt_enabled");
    const ofVms = role
      .require("cluster", "Add the clusters of VMs.")
      .entries()
      .filter((cluster) => {
        const engine = cluster.get("engine");
        if (engine?.is("virt")) return true;
        cluster.skip(`is skipped, since its engine is ${engine?.text() ?? "not set"} and not virt.`);
        return false;
      });
    const clusters = ofVms.map((cluster) => [cluster.key, this.cluster(cluster)] as const);

    const unknown = Object.keys(this.options.nodes ?? {}).find((key) => !this.overrideKeys.has(key));
    if (unknown !== undefined) {
      const problem = `has no node "${unknown}", which the option nodes names.`;
      throw new SaltFileError({ file: role.file }, `${problem} Use one of: ${[...this.vmNames].join(", ")}.`);
    }
    const tables = this.catalog.tables();
    return Object.fromEntries(
      clusters.map(([name, cluster]) => [name, { ...cluster, ...structuredClone(tables) }]),
    );
  }

  private cluster(cluster: Setting): LibvirtClusterArgs {
    const domain = cluster.require("domain", "Give the VMs' DNS domain.").text();
    const { root } = this.pillar;
    const defaults: ClusterDefaultsArgs = withoutUndefined({
      seed: "qemu-nbd",
      ...commonSettingsOf(cluster),
      pool: (root.get("virt.images") ?? root.get("virt")?.get("images"))?.text(),
      importExisting: this.options.importExisting,
    });
    const entries = cluster.require("node", "Add the VMs, or write `node: {}`.").entries();
    const nodes = entries.map((node) => this.node(node, cluster, domain, defaults));
    const providers = nodes.flatMap(([, { host }]) => host ?? []);
    const hosts =
      this.options.hosts ?? Object.fromEntries(providers.map((id) => [id, `qemu+ssh://${id}/system`]));
    return { domain, hosts: { ...hosts }, defaults, nodes: Object.fromEntries(nodes) };
  }

  private node(node: Setting, cluster: Setting, domain: string, defaults: ClusterDefaultsArgs) {
    const name = node.get("name")?.text() ?? node.key;
    const vmName = `${name}.${domain}`;
    if (this.vmNames.has(vmName)) node.fail(`is the second node named ${vmName}. Rename one.`);
    this.vmNames.add(vmName);
    const override = this.overrideOf([node.key, name, vmName]);

    // What the program overrides need not be right in the pillar.
    const unlessOverridden = (key: string, given: unknown, fix: string) =>
      given === undefined ? node.require(key, fix) : void node.get(key);
    const provider = unlessOverridden("provider", override.host, "Give the name of its host.");
    const size = unlessOverridden("size", override.size, "Name one of salt:control:size.");
    const sizeName = size
      ? nameAmong(size, this.catalog.sizeNames, "salt:control:size")
      : (override.size ?? "");
    const image = node.get("image");
    const { nicNames, firstImage } = this.catalog.use(sizeName, Boolean(image ?? override.image));
    if (!image && !firstImage && !override.image && !override.disks && !override.diskProfile) {
      node.require("image", "Give the image of its first disk.");
    }
    if (image && firstImage && image.text() !== firstImage.text()) {
      image.warn(
        `goes on the first disk, where the formula would keep the profile's (${firstImage.fileAndLine}).`,
      );
    }

    const own: ClusterNodeArgs = withoutUndefined({
      host: provider && this.hostOf(provider),
      size: sizeName,
      image: image && !override.image ? this.locate(image) : undefined,
      ...commonSettingsOf(node),
      ...hardwareOf(node),
      macs: macsOf(node, nicNames),
    });
    const seed = override.seed ?? own.seed ?? defaults.seed;
    if (seed !== false) own.saltMinion = this.minionOf(cluster, seed !== "cloud-init");
    return [name, withOverride(own, override)] as const;
  }

  private overrideOf(names: string[]): ClusterNodeArgs {
    const given = Object.entries(this.options.nodes ?? {}).filter(([key]) => names.includes(key));
    for (const [key] of given) this.overrideKeys.add(key);
    return given.reduce<ClusterNodeArgs>(
      (all, [, override]) => withOverride(all, override as ClusterNodeArgs),
      {},
    );
  }

  private hostOf(provider: Setting): string {
    const { hosts } = this.options;
    return hosts ? nameAmong(provider, Object.keys(hosts), "the option hosts") : provider.text();
  }

  /** The cluster's `config` counts only where the disk is edited, as in the formula. */
  private minionOf(cluster: Setting, editsDisk: boolean): SaltMinionArgs {
    const config = editsDisk ? cluster.get("config") : undefined;
    const settings = config?.dataMap(["engine", "host", "master", "id"]) ?? {};
    config?.get("id")?.warn("is not used, since each minion's id is its VM's name.");
    const own = config?.get("master") ?? config?.get("host");
    const master = own ? mastersOf(own.items()) : this.pillarMaster(cluster);
    return Object.keys(settings).length > 0 ? { master, config: settings } : { master };
  }

  private pillarMaster(cluster: Setting): SaltMinionArgs["master"] {
    if (this.masters.length > 0) return mastersOf(this.masters);
    cluster.warn(`has no master, so its minions look for "${DEFAULT_MASTER}". Set salt:minion:master:host.`);
    return DEFAULT_MASTER;
  }

  private locate(image: Setting): string {
    const name = image.text();
    const [match] = Object.entries(this.options.images ?? {})
      .filter(([key]) => key === name || (key.endsWith("/") && name.startsWith(key)))
      .sort(([one], [other]) => other.length - one.length);
    if (match) {
      const [key, location] = match;
      return key === name ? location : `${location.replace(/\/$/, "")}/${name.slice(key.length)}`;
    }
    if (/^(https?:\/\/|volume:)/i.test(name)) return name;
    const fix = "Give its URL or local path in the option images.";
    const path = name.replace(/^file:\/\//, "");
    const scheme = /^\w+:\/\//.exec(path)?.[0];
    if (scheme) image.fail(`only Salt can fetch ${scheme === "salt://" ? name : `from ${scheme}`}. ${fix}`);
    if (!existsSync(path)) image.warn(`${path} is not a file on this machine. ${fix}`);
    return path;
  }
}

/** Resource options can hold resources, which are no maps to merge. */
function withOverride(node: ClusterNodeArgs, { opts, ...override }: ClusterNodeArgs): ClusterNodeArgs {
  return { ...mergeInputs(node, override), ...(opts && { opts: { ...node.opts, ...opts } }) };
}

/**
 * The clusters under `salt:control` whose engine is `virt`, by name.
 *
 * @example
 * const clusters = readControlPillar("control.sls", { images: { "salt://": "/srv/salt/" } });
 * for (const [name, args] of Object.entries(clusters)) new LibvirtCluster(name, args);
 */
export function readControlPillar(
  path: string,
  options: ControlPillarOptions = {},
): Record<string, LibvirtClusterArgs> {
  checkOptions(options, ["hosts", "images", "nodes", "importExisting"]);
  return readPillar(path, ["salt", "control"], options, (pillar) =>
    new ControlReader(pillar, options).clusters(),
  );
}
