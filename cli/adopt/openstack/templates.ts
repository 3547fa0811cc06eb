/** A stack's template and files as a person would keep them: in YAML, side by side, under short names. */
import { posix } from "node:path";
import { Scalar, stringify } from "yaml";
import type { Json } from "../../../provider/heat/content/json";
import { isRecord } from "../../../provider/lifecycle/paths";
import {
  isMapping,
  isTemplate,
  JsonNumber,
  type Mapping,
  mapTexts,
  mayBeTemplate,
  parseDocument,
  toJson,
  type Value,
} from "../../../sdk/heat/document";
import { namesFile, useAt } from "../../../sdk/heat/file-collector";
import { CannotAdopt, Secret } from "../kind";
import { plainName, UniqueNames } from "../names";
import { holdsSecret, isSecretName } from "../secrets";

const ROOT = "template.yaml";

function withPlainNumbers(value: Value): unknown {
  if (value instanceof JsonNumber) {
    if (/^-?\d+$/.test(value.text)) return BigInt(value.text);
    return Object.assign(new Scalar(Number(value.text)), { minFractionDigits: 1 });
  }
  if (Array.isArray(value)) return value.map(withPlainNumbers);
  return isMapping(value) ? new Map([...value].map(([key, child]) => [key, withPlainNumbers(child)])) : value;
}

function templateIn(text: string): Mapping | undefined {
  try {
    const document = parseDocument(text, "");
    return isTemplate(document) ? document.root : undefined;
  } catch {
    return undefined;
  }
}

/** It stays JSON, which Heat reads too, in the rare case that PyYAML would read other values from the YAML. */
function toYaml(template: Value): string {
  const text = stringify(withPlainNumbers(template), {
    compat: "yaml-1.1",
    lineWidth: 0,
    aliasDuplicateObjects: false,
  });
  return toJson(templateIn(text) ?? null) === toJson(template) ? text : toJson(template);
}

const keysIn = (value: Value): string[] =>
  isMapping(value)
    ? [...value].flatMap(([key, child]) => [key, ...keysIn(child)])
    : Array.isArray(value)
      ? value.flatMap(keysIn)
      : [];

function hasLiteralSecret(value: Value, placeholders: ReadonlySet<string>, key = "", parent = ""): boolean {
  if (typeof value === "string") {
    const isNamedSecret = isSecretName(key === "default" ? parent : key) && value !== "";
    return isNamedSecret || holdsSecret(value, placeholders);
  }
  if (Array.isArray(value)) return value.some((item) => hasLiteralSecret(item, placeholders));
  if (!isMapping(value)) return false;
  if (value.get("hidden") === true && value.get("default")) return true;
  return [...value].some(
    ([name, child]) => name !== "description" && hasLiteralSecret(child, placeholders, name, key),
  );
}

export class TemplateTree {
  private readonly contents = new Map<string, string>();
  private readonly templates = new Map<string, Value>();
  /** By the name that Heat has it under. */
  private readonly names = new Map<string, string>();
  private readonly fileNames = new UniqueNames();
  private secrets = new Set<string>();

  private constructor(
    private readonly stored: Record<string, string>,
    private readonly storedRegistry: Json,
  ) {}

  static async of(template: string, files: Record<string, string>, registry: Json): Promise<TemplateTree> {
    const tree = new TemplateTree(files, registry);
    await tree.add(tree.fileNames.take(ROOT), template, "template");
    for (const name of tree.filesIn(registry)) await tree.follow(name, "template");
    const placeholders = new Set([...tree.templates.values()].flatMap(keysIn));
    const secret = [...tree.contents].filter(([name, text]) =>
      hasLiteralSecret(tree.templates.get(name) ?? text, placeholders),
    );
    tree.secrets = new Set(secret.map(([name]) => name));
    return tree;
  }

  get hasSecrets(): boolean {
    return this.secrets.size > 0;
  }

  get texts() {
    const { [ROOT]: template, ...files } = Object.fromEntries(this.contents);
    return { template, files };
  }

  asInputs() {
    const marked = [...this.contents].map(
      ([name, text]) => [name, this.secrets.has(name) ? new Secret(text) : text] as const,
    );
    const { [ROOT]: template, ...files } = Object.fromEntries(marked);
    return { template, files };
  }

  asFiles(folder: string) {
    const files = [...this.contents].map(([name, text]) => [posix.join(folder, name), text] as const);
    return { templateFile: posix.join(folder, ROOT), files: Object.fromEntries(files) };
  }

  /** Without what Heat adds: an empty `resources`, and an entry for each nested template. */
  registry(folder = "", level = this.storedRegistry): Json {
    const entries = Object.entries(level).flatMap(([key, value]): [string, unknown][] => {
      if (value === null || value === key) return [];
      const file = typeof value === "string" ? this.names.get(value) : undefined;
      if (!isRecord(value)) return [[key, file === undefined ? value : posix.join(folder, file)]];
      const inner = this.registry(folder, value);
      return Object.keys(inner).length > 0 ? [[key, inner]] : [];
    });
    return Object.fromEntries(entries);
  }

  private filesIn(level: Json): string[] {
    return Object.entries(level).flatMap(([key, value]) => {
      if (isRecord(value)) return this.filesIn(value);
      return namesFile(key, value) && value !== key ? [value] : [];
    });
  }

  private async follow(reference: string, use: "text" | "template"): Promise<string> {
    const known = this.names.get(reference);
    if (known) return known;
    // The program would read whatever the name means on this machine, and send it to the cloud.
    if (!Object.hasOwn(this.stored, reference))
      throw new CannotAdopt("it refers to a file that Heat does not hold");
    const { name: stem, ext } = posix.parse(
      plainName(posix.basename(reference.replace(/\?.*/s, ""))) || "file",
    );
    const name = this.fileNames.take(stem, ext);
    this.names.set(reference, name);
    await this.add(name, this.stored[reference] ?? "", use);
    return name;
  }

  private async add(name: string, text: string, use: "text" | "template"): Promise<void> {
    this.contents.set(name, text);
    const template = mayBeTemplate(text) ? templateIn(text) : undefined;
    if (!template) return;
    const linked = await mapTexts(template, (reference, path) => {
      const inner = useAt(path, reference);
      return inner ? this.follow(reference, inner) : reference;
    });
    this.templates.set(name, linked);
    // What `get_file` gives is a value, so its spelling stays as far as it can.
    if (use === "template") this.contents.set(name, toYaml(linked));
    else if (toJson(linked) !== toJson(template)) this.contents.set(name, toJson(linked));
  }
}
