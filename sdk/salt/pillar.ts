/** Finds a formula's part of a pillar, whether the file is an `.sls`, a reclass class or Salt's own output. */
import { type ReaderOptions, warnOnce } from "./options";
import { parseSaltFile } from "./parse";
import { References } from "./references";
import { Setting } from "./setting";
import { SaltFileError, type Tree } from "./tree";

function child(tree: Tree | undefined, key: string): Tree | undefined {
  return tree?.kind === "map" ? tree.entries.get(key) : undefined;
}

function refuseFailedRendering(tree: Tree): void {
  const errors = child(tree, "_errors");
  if (errors) throw new SaltFileError(errors, "Salt could not render this pillar. Fix what _errors lists.");
}

/** Salt prints a pillar under `local` or the minion's id, and reclass keeps it under `parameters`. */
function wrapperOf(file: Tree, formula: string, role: string): string | undefined {
  const holdsRole = (tree: Tree) => child(child(tree, formula), role) !== undefined;
  const entries = file.kind === "map" ? [...file.entries] : [];
  for (const tree of [file, ...entries.map(([, value]) => value)]) refuseFailedRendering(tree);
  if (holdsRole(file)) return undefined;
  const wrappers = entries.filter(([, tree]) => holdsRole(tree)).map(([key]) => key);
  if (wrappers.length === 1) return wrappers[0];
  throw new SaltFileError(
    { file: file.file },
    wrappers.length === 0
      ? `there is no ${formula}:${role} in this file. Name the file that has it, or the output of ` +
          "`salt-call pillar.items --out=json`."
      : `this holds the pillars of several minions (${wrappers.join(", ")}). Have Salt print that of one.`,
  );
}

export interface Pillar {
  root: Setting;
  /** The formula's top key, such as `salt`. */
  formula: Setting;
  /** The role under it, such as `control`. */
  role: Setting;
}

/** Gives the pillar to `read`, and then warns of what it did not use. */
export function readPillar<T>(
  path: string,
  [formulaKey, roleKey]: [string, string],
  options: ReaderOptions,
  read: (pillar: Pillar) => T,
): T {
  const file = parseSaltFile(path);
  const wrapper = wrapperOf(file, formulaKey, roleKey);
  const tree = (wrapper === undefined ? undefined : child(file, wrapper)) ?? file;
  const references = new References(tree, options.parameters, wrapper === "parameters");
  const context = { references, warn: warnOnce(options) };

  const root = new Setting(context, tree).shared();
  const formula = root.require(formulaKey, "Add it.").shared();
  const role = formula.require(roleKey, "Add it.");
  const outer = wrapper === undefined ? root : new Setting(context, file);
  if (wrapper !== undefined) outer.get(wrapper);
  for (const key of ["include", "classes"]) {
    outer
      .get(key)
      ?.skip("other files are not read. If they add to this pillar, read Salt's rendering of it.");
  }
  // Salt leaves alone what it made while the role is off, but Pulumi would delete what a reader left out.
  const enabled = role.get("enabled");
  if (enabled?.boolean() === false) enabled.warn("turns off only Salt. The pillar is read all the same.");

  const result = read({ root, formula, role });
  const foreign = root.reportUnused();
  if (wrapper !== undefined)
    foreign.push(...outer.keys().filter((key) => ![wrapper, "classes"].includes(key)));
  if (foreign.length > 0) {
    context.warn(`${path}: not used, being outside ${formulaKey}:${roleKey}: ${foreign.join(", ")}.`);
  }
  return result;
}
