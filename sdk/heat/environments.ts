/** Merges environments in order, as Heat does with those that `openstack stack create -e` sends it. */
import {
  type Document,
  isMapping,
  type Mapping,
  mappingAt,
  JsonNumber,
  parseDocument,
  type Value,
} from "./document";

const PARAMETER_SECTIONS = ["parameters", "parameter_defaults"];
const LIST_SECTIONS = ["event_sinks", "encrypted_param_names"];
const STRATEGY_SECTION = "parameter_merge_strategies";
const SECTIONS = [...PARAMETER_SECTIONS, "resource_registry", STRATEGY_SECTION, ...LIST_SECTIONS];
const STRATEGIES = ["overwrite", "merge", "deep_merge"];

export function checkEnvironment(document: Document): Document {
  for (const [section, value] of document.root) {
    const refuse = (problem: string, ...inner: string[]) =>
      new Error(`${document.at([section, ...inner])}: ${problem}`);
    if (!SECTIONS.includes(section)) {
      throw refuse(`an environment has no section "${section}". Use one of: ${SECTIONS.join(", ")}.`);
    }
    const isList = LIST_SECTIONS.includes(section);
    if (value !== null && !(isList ? Array.isArray(value) : isMapping(value))) {
      throw refuse(`${section} must be a ${isList ? "list" : "map"}.`);
    }
    for (const [name, strategy] of section === STRATEGY_SECTION ? mappingAt(document.root, section) : []) {
      if (STRATEGIES.includes(strategy as string)) continue;
      throw refuse(`a merge strategy is one of: ${STRATEGIES.join(", ")}.`, name);
    }
  }
  return document;
}

function mergeMaps(older: Mapping, newer: Mapping, deep: boolean): Mapping {
  const merged = new Map(older);
  for (const [key, value] of newer) {
    if (value === null) continue;
    const old = older.get(key);
    merged.set(key, (deep && old !== undefined ? joined(old, value, true) : undefined) ?? value);
  }
  return merged;
}

function joined(older: Value, newer: Value, deep: boolean): Value | undefined {
  if (isMapping(older) && isMapping(newer)) return mergeMaps(older, newer, deep);
  if (Array.isArray(older) && Array.isArray(newer)) return [...older, ...newer];
  return typeof older === "string" && typeof newer === "string" ? older + newer : undefined;
}

function mergeParameter(older: Value, newer: Value, type: Value | undefined, deep: boolean) {
  const typed = (value: Value): Value => {
    if (typeof value !== "string") return value;
    if (type === "comma_delimited_list") return value === "" ? [] : value.split(",");
    return type === "json" ? parseDocument(value, "A json parameter").root : value;
  };
  if (!(older instanceof JsonNumber && newer instanceof JsonNumber))
    return joined(typed(older), typed(newer), deep);
  return new JsonNumber(String(Number(older.text) + Number(newer.text)));
}

/** @param templates Every template of the stack, its own last. They give the parameters' types. */
export function mergeEnvironments(
  environments: Document[],
  templates: Mapping[],
  warn: (message: string) => void,
): Mapping {
  const declared = new Map(
    templates.flatMap((one) => [...mappingAt(one, "parameters"), ...mappingAt(one, "Parameters")]),
  );
  const strategies = new Map<string, Value>();
  const merged: Mapping = new Map();

  function mergeParameters(environment: Document, section: string): Mapping {
    const earlier = mappingAt(merged, section);
    const values = new Map(earlier);
    const stated = mappingAt(environment.root, STRATEGY_SECTION);
    for (const [name, value] of mappingAt(environment.root, section)) {
      if (value === null) continue;
      const at = () => environment.at([section, name]);
      // Heat passes over these in every environment but the first, so people's files have them.
      if (section === "parameters" && earlier.size > 0 && templates.length > 0 && !declared.has(name)) {
        warn(`${at()}: the template has no parameter "${name}", so its value is not used.`);
        continue;
      }
      const strategy = stated.get(name) ?? strategies.get(name) ?? stated.get("default") ?? "overwrite";
      if (strategy !== (strategies.get(name) ?? strategy)) {
        throw new Error(`${at()}: an earlier environment has another merge strategy for ${name}. Use one.`);
      }
      strategies.set(name, strategy);
      const old = earlier.get(name);
      const type = mappingAt(declared, name).get("type");
      const overwrites = old === undefined || strategy === "overwrite";
      const result = overwrites ? value : mergeParameter(old, value, type, strategy === "deep_merge");
      if (result === undefined) {
        throw new Error(
          `${at()}: ${name} cannot be merged with its earlier value. Use the strategy overwrite.`,
        );
      }
      values.set(name, result);
    }
    return values;
  }

  for (const environment of environments) {
    for (const [section, value] of environment.root) {
      if (value === null || section === STRATEGY_SECTION) continue;
      if (PARAMETER_SECTIONS.includes(section)) merged.set(section, mergeParameters(environment, section));
      else merged.set(section, joined(merged.get(section) ?? null, value, false) ?? value);
    }
  }
  return merged;
}
