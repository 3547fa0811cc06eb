/** Compares a stack's template, files, environment and parameters: with the program's, and with Heat's. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { childrenOf, isRecord } from "../lifecycle/paths";
import type { Held, Json } from "./api";
import type { Content, Digests, Parameters } from "./inputs";
import {
  declarationsIn,
  givenValues,
  hiddenDeclarations,
  isSameValue,
  MASK,
  parseJson,
  recordAt,
} from "./parameters";

type Files = Record<string, string>;

const VERSION_KEYS = ["heat_template_version", "HeatTemplateFormatVersion", "AWSTemplateFormatVersion"];

function templateIn(text: string): Json | undefined {
  const parsed = parseJson(text);
  return VERSION_KEYS.some((key) => key in parsed) ? parsed : undefined;
}

/** Numbers are compared as written, since `JSON.parse` takes `1.0` for `1` and rounds long ones. */
function exactly(json: string): Json {
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;
  return parseJson(json.replace(tokens, (token, number) => (number ? `{"\\u0000":"${token}"}` : token)));
}

export const isSameJson = (a: string, b: string): boolean => isDeepStrictEqual(exactly(a), exactly(b));

export function isSameFiles(a: Files, b: Files): boolean {
  return Object.keys({ ...a, ...b }).every((name) => {
    const [one, other] = [a[name], b[name]];
    if (one === undefined || other === undefined || one === other) return one === other;
    return templateIn(one) !== undefined && isSameJson(one, other);
  });
}

/** Equal for equal JSON, whatever the order of its keys. */
export function digestOf(value: unknown): string {
  const sorted = (_key: string, part: unknown) =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex");
}

/** Puts a digest of each file in place of its name, which depends on the tool that made the stack. */
class Inliner {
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

/** Digests of what Heat holds, which stay the same while nobody changes the stack. */
export function digestsOf({ template, environment, files }: Held): Digests {
  const inliner = new Inliner(files);
  const registry = inliner.registry(recordAt(environment, "resource_registry"));
  return {
    template: digestOf([inliner.template(template), registry]),
    environment: digestOf([recordAt(environment, "parameters"), recordAt(environment, "parameter_defaults")]),
  };
}

/** Each section of values as Heat has it, keeping the program's spelling wherever the meaning is the same. */
function observeValues(declared: Content, held: Held) {
  const declarations = declarationsIn(held.template);
  const content = { template: JSON.stringify(held.template), files: held.files };
  const hidden = new Set(hiddenDeclarations(content).map(([name]) => name));
  const environment = parseJson(declared.environment);
  const defaults = recordAt(held.environment, "parameter_defaults");
  const given = recordAt(held.environment, "parameters");
  const fallback = (name: string) => defaults[name] ?? declarations.get(name)?.default;

  function observe(wanted: Parameters, real: Parameters, otherwise: (name: string) => unknown): Parameters {
    const entries = Object.keys({ ...wanted, ...real }).map((name) => {
      // Older releases show hidden values, which must not reach state in clear.
      const actual = hidden.has(name) && name in real ? MASK : real[name];
      const [is, should] = [actual ?? otherwise(name), wanted[name] ?? otherwise(name)];
      const isSame = (actual === MASK && name in wanted) || isSameValue(is, should, declarations.get(name));
      return [name, isSame ? wanted[name] : actual] as const;
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  const only = (values: Parameters, keep: (name: string) => boolean) =>
    Object.fromEntries(Object.entries(values).filter(([name]) => keep(name)));
  const direct = givenValues(declared.parameters);
  const shared = recordAt(environment, "parameters");
  const isShared = (name: string) => name in shared && !(name in direct);
  return {
    parameters: observe(
      declared.parameters ?? {},
      only(given, (name) => !isShared(name)),
      fallback,
    ),
    environmentParameters: {
      ...only(shared, (name) => !isShared(name)),
      ...observe(only(shared, isShared), only(given, isShared), fallback),
    },
    defaults: observe(recordAt(environment, "parameter_defaults"), defaults, () => undefined),
  };
}

/**
 * What Heat holds, as inputs. Each one that means what the program said is the program's own.
 *
 * @param ownsAll Otherwise the stack was imported, and values that the program does not give are not its own.
 */
export function observeContent(declared: Content, held: Held, ownsAll: boolean): Content {
  const [ours, theirs] = [new Inliner(declared.files ?? {}), new Inliner(held.files)];
  const template = ours.template(parseJson(declared.template));
  const isSameTemplate = isDeepStrictEqual(template, theirs.template(held.template));

  const wanted = parseJson(declared.environment);
  const values = observeValues(declared, held);
  const own = (real: Json, stated: Json) =>
    Object.fromEntries(Object.entries(real).filter(([name]) => ownsAll || name in stated));
  const wantedRegistry = recordAt(wanted, "resource_registry");
  const registry = own(recordAt(held.environment, "resource_registry"), wantedRegistry);
  const isSameRegistry = isDeepStrictEqual(ours.registry(wantedRegistry), theirs.registry(registry));
  const sections = {
    parameters: values.environmentParameters,
    parameter_defaults: own(values.defaults, recordAt(wanted, "parameter_defaults")),
    resource_registry: isSameRegistry ? wantedRegistry : registry,
  };
  const drifted = Object.entries(sections).filter(
    ([section, real]) => !isDeepStrictEqual(real, recordAt(wanted, section)),
  );

  const isIntact = (name: string) => !(name in held.files) || ours.file(name) === theirs.file(name);
  const isSameTree = isSameTemplate && isSameRegistry && Object.keys(declared.files ?? {}).every(isIntact);
  return {
    template: isSameTemplate ? declared.template : JSON.stringify(held.template),
    environment:
      drifted.length > 0
        ? JSON.stringify({ ...wanted, ...Object.fromEntries(drifted) })
        : declared.environment,
    files: isSameTree ? declared.files : held.files,
    parameters: own(values.parameters, declared.parameters ?? {}),
  };
}
