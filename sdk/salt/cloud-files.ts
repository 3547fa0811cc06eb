/** Reads salt-cloud's providers and profiles, with their `.d` folders and `extends`. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { ReaderOptions, Warn } from "./options";
import { parseSaltFile } from "./parse";
import { References } from "./references";
import { Setting } from "./setting";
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

/** An entry of either kind of file, with all that it inherits. */
export interface Entry {
  setting: Setting;
  /** Whether another entry extends it. */
  isBase: boolean;
}

/** A provider's name can stand for a list of entries, one for each driver. */
export function readCloudFile(path: string, options: ReaderOptions, warn: Warn): Entry[] {
  const root = entriesOf(path, warn);
  const context = { references: new References(root, options.parameters), warn };
  const written = [...root.entries]
    .filter(([name]) => name !== "_param")
    .flatMap(([name, trees]) =>
      (trees.kind === "list" ? trees.items : [trees]).map((tree) => ({
        tree,
        setting: new Setting(context, tree, [name]),
      })),
    );
  type Written = (typeof written)[number];
  const bases = new Set<Written>();

  function inherit(entry: Written, extenders: Written[]): Tree {
    const reference = entry.setting.get("extends");
    if (!reference) return entry.tree;
    const base = entryNamedBy(reference, written);
    if ([...extenders, entry].includes(base))
      reference.fail("leads back to this entry. Take one extends out.");
    bases.add(base);
    return overlay(inherit(base, [...extenders, entry]), entry.tree);
  }

  const inherited = written.map((entry) => ({ entry, tree: inherit(entry, []) }));
  return inherited.map(({ entry, tree }) => {
    const setting = new Setting(context, tree, entry.setting.path);
    setting.get("extends");
    return { setting, isBase: bases.has(entry) };
  });
}

/** Before 2015 salt-cloud called the driver `provider`. */
export function driverOf(provider: Setting): Setting | undefined {
  const [driver, old] = [provider.get("driver"), provider.get("provider")];
  return driver ?? old;
}

/** `reference` is `NAME` or `NAME:DRIVER`. */
export function entryNamedBy<T extends { setting: Setting }>(reference: Setting, entries: T[]): T {
  const whole = reference.text();
  const [alias, driver] = whole.split(":");
  const named = (name?: string) => entries.filter(({ setting }) => setting.key === name);
  const ofDriver = named(alias).filter(({ setting }) =>
    [driver, undefined].includes(driverOf(setting)?.text()),
  );
  const match = named(whole)[0] ?? ofDriver[0];
  if (match !== undefined) return match;
  const names = [...new Set(entries.map(({ setting }) => setting.key))];
  return reference.fail(
    `"${whole}" is not defined. ${names.length > 0 ? `Use one of: ${names.join(", ")}.` : "Add it."}`,
  );
}
