/** Reads salt-cloud's providers and profiles, with their `.d` folders and `extends`. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { ReaderOptions, Warn } from "./options";
import { parseSaltFile } from "./parse";
import { References } from "./references";
import { type ReadContext, Setting } from "./setting";
import { type Mapping, overlay, SaltFileError, type Tree, where } from "./tree";

const isFolder = (path: string) => statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;

function filesOf(path: string): string[] {
  const folder = isFolder(path) ? path : `${path}.d`;
  if (!isFolder(folder)) return [path];
  const included = readdirSync(folder).filter((name) => name.endsWith(".conf"));
  return [
    ...(folder !== path && existsSync(path) ? [path] : []),
    ...included.sort().map((name) => join(folder, name)),
  ];
}

function entriesOf(path: string, warn: Warn): Mapping {
  const entries = new Map<string, Tree>();
  for (const file of filesOf(path)) {
    const tree = parseSaltFile(file);
    if (tree.kind === "scalar" && tree.value === null) continue;
    if (tree.kind !== "map") throw new SaltFileError(tree, "this must be a map of names to their settings.");
    for (const [name, value] of tree.entries) {
      const earlier = entries.get(name);
      if (earlier) warn(`${where(value)}: ${name}: is merged over the one at ${where(earlier)}.`);
      if (name !== "include" && name !== "default_include") entries.set(name, overlay(earlier, value));
      else warn(`${where(value)}: ${name}: is not used. Put those files in ${path}.d, named *.conf.`);
    }
  }
  return { file: path, kind: "map", entries };
}

/** One entry of either kind of file. A provider's name can stand for a list of them, one for each driver. */
interface Entry {
  name: string;
  tree: Tree;
}

export class CloudFile {
  private readonly context: ReadContext;
  private readonly entries: Entry[];
  private readonly extended = new Set<Entry>();
  private readonly settings: Map<Entry, Setting>;

  constructor(path: string, options: ReaderOptions, warn: Warn) {
    const root = entriesOf(path, warn);
    this.context = { references: new References(root, options.parameters), warn };
    this.entries = [...root.entries]
      .filter(([name]) => name !== "_param")
      .flatMap(([name, tree]) =>
        (tree.kind === "list" ? tree.items : [tree]).map((item) => ({ name, tree: item })),
      );
    this.settings = new Map(
      this.entries.map((entry) => [entry, this.settingOf(entry, this.inherit(entry, []))]),
    );
    for (const setting of this.settings.values()) setting.get("extends");
  }

  /** Each entry with all that it inherits. */
  get all(): Setting[] {
    return [...this.settings.values()];
  }

  isExtended(setting: Setting): boolean {
    return [...this.extended].some((entry) => this.settings.get(entry) === setting);
  }

  /** The entry that `reference` names, as `NAME` or `NAME:DRIVER`. */
  find(reference: Setting): Setting {
    return pick(this.all, reference, (setting) => setting);
  }

  private settingOf({ name, tree }: Entry, merged = tree): Setting {
    return new Setting(this.context, merged, [name]);
  }

  private inherit(entry: Entry, extenders: Entry[]): Tree {
    const reference = this.settingOf(entry).get("extends");
    if (!reference) return entry.tree;
    const base = pick(this.entries, reference, (other) => this.settingOf(other));
    if ([...extenders, entry].includes(base))
      reference.fail("leads back to this entry. Take one extends out.");
    this.extended.add(base);
    return overlay(this.inherit(base, [...extenders, entry]), entry.tree);
  }
}

/** Before 2015 salt-cloud called the driver `provider`. */
export function driverOf(provider: Setting): Setting | undefined {
  const [driver, old] = [provider.get("driver"), provider.get("provider")];
  return driver ?? old;
}

function pick<T>(candidates: T[], reference: Setting, settingOf: (candidate: T) => Setting): T {
  const whole = reference.text();
  const [alias, driver] = whole.split(":");
  const named = (name?: string) => candidates.filter((candidate) => settingOf(candidate).key === name);
  const ofDriver = named(alias).filter((candidate) =>
    [driver, undefined].includes(driverOf(settingOf(candidate))?.text()),
  );
  const match = named(whole)[0] ?? ofDriver[0];
  if (match !== undefined) return match;
  const names = [...new Set(candidates.map((candidate) => settingOf(candidate).key))];
  return reference.fail(
    `"${whole}" is not defined. ${names.length > 0 ? `Use one of: ${names.join(", ")}.` : "Add it."}`,
  );
}
