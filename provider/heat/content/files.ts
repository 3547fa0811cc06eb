/** Compares a stack's template and files, whatever the names and the spelling that they were sent with. */
import { childrenOf, isRecord } from "../../lifecycle/paths";
import type { StoredContent } from "../api";
import { digestOf, isSameJson, type Json, parseJson, recordAt } from "./json";

type Files = Record<string, string>;

export const VERSION_KEYS = [
  "heat_template_version",
  "HeatTemplateFormatVersion",
  "AWSTemplateFormatVersion",
];

export function templateIn(text: string): Json | undefined {
  const parsed = parseJson(text);
  return VERSION_KEYS.some((key) => key in parsed) ? parsed : undefined;
}

export function isSameFiles(a: Files, b: Files): boolean {
  return Object.keys({ ...a, ...b }).every((name) => {
    const [one, other] = [a[name], b[name]];
    if (one === undefined || other === undefined || one === other) return one === other;
    return templateIn(one) !== undefined && isSameJson(one, other);
  });
}

/** Puts a digest of each file in place of its name, which depends on the tool that made the stack. */
export class FileDigester {
  private readonly digests = new Map<string, string>();

  constructor(private readonly files: Files) {}

  file(name: string): string {
    const text = Object.hasOwn(this.files, name) ? this.files[name] : undefined;
    if (text === undefined) return name;
    if (!this.digests.has(name)) {
      this.digests.set(name, "cycle");
      this.digests.set(name, digestOf(this.template(templateIn(text) ?? text)));
    }
    return this.digests.get(name) ?? name;
  }

  template(value: unknown, key?: string | number): unknown {
    if (typeof value === "string") return key === "type" || key === "get_file" ? this.file(value) : value;
    if (Array.isArray(value)) return value.map((item) => this.template(item));
    if (!isRecord(value)) return value;
    return Object.fromEntries(childrenOf(value).map(([name, child]) => [name, this.template(child, name)]));
  }

  /** Heat adds an empty `resources` and an entry for each nested template, and drops what is null. */
  registry(level: Json): Json {
    const entries = Object.entries(level).flatMap(([name, value]): [string, unknown][] => {
      if (value === null || value === name) return [];
      if (!isRecord(value)) return [[name, typeof value === "string" ? this.file(value) : value]];
      const inner = this.registry(value);
      return Object.keys(inner).length > 0 ? [[name, inner]] : [];
    });
    return Object.fromEntries(entries);
  }
}

export type Digests = Record<"template" | "environment", string>;

/** They stay the same while nobody changes the stack. State has them, so how they are made never changes. */
export function digestsOf({ template, environment, files }: StoredContent): Digests {
  const digester = new FileDigester(files);
  const registry = digester.registry(recordAt(environment, "resource_registry"));
  return {
    template: digestOf([digester.template(template), registry]),
    environment: digestOf([recordAt(environment, "parameters"), recordAt(environment, "parameter_defaults")]),
  };
}
