/** A stack's definition as Heat holds it, in the terms of the program. Nothing here talks to a service. */
import { isDeepStrictEqual } from "node:util";
import type { Held } from "./api";
import { Inliner } from "./content";
import type { Content, Parameters } from "./schema";
import { type Json, parseJson, recordAt } from "./json";
import { declarationsIn, givenValues, hiddenDeclarations, isSameValue, MASK } from "./parameters";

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
