/** A stack's content as Heat stores it, in the terms of the program. Nothing here talks to a service. */
import { isDeepStrictEqual } from "node:util";
import { pick } from "../../lifecycle/fields";
import type { StoredContent } from "../api";
import type { Content } from "../fields";
import { inClientForm, withoutBaseUrls } from "./client";
import { FileDigester } from "./files";
import { type Json, parseJson, recordAt } from "./json";
import { declarationsIn, hiddenDeclarations, isSameValue, MASK, withoutNulls } from "./parameters";

/** Each section of values as Heat has it, keeping the program's spelling wherever the meaning is the same. */
function storedValues(declared: Content, stored: StoredContent) {
  const declarations = declarationsIn(stored.template);
  const content = { template: JSON.stringify(stored.template), files: stored.files };
  const hidden = new Set(hiddenDeclarations(content).map(([name]) => name));
  const environment = parseJson(declared.environment);
  const defaults = recordAt(stored.environment, "parameter_defaults");
  const given = recordAt(stored.environment, "parameters");
  const fallback = (name: string) => defaults[name] ?? declarations.get(name)?.default;

  function inProgramSpelling(wanted: Json, real: Json, otherwise: (name: string) => unknown): Json {
    const entries = Object.keys({ ...wanted, ...real }).map((name) => {
      // Older releases show hidden values, which must not reach state in clear.
      const actual = hidden.has(name) && name in real ? MASK : real[name];
      const [is, should] = [actual ?? otherwise(name), wanted[name] ?? otherwise(name)];
      const isSame = (actual === MASK && name in wanted) || isSameValue(is, should, declarations.get(name));
      return [name, isSame ? wanted[name] : actual] as const;
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  const direct = withoutNulls(declared.parameters ?? {});
  const inEnvironment = recordAt(environment, "parameters");
  const isFromEnvironment = (name: string) => name in inEnvironment && !(name in direct);
  return {
    parameters: inProgramSpelling(
      declared.parameters ?? {},
      pick(given, (name) => !isFromEnvironment(name)),
      fallback,
    ),
    environmentParameters: {
      ...pick(inEnvironment, (name) => !isFromEnvironment(name)),
      ...inProgramSpelling(pick(inEnvironment, isFromEnvironment), pick(given, isFromEnvironment), fallback),
    },
    defaults: inProgramSpelling(recordAt(environment, "parameter_defaults"), defaults, () => undefined),
  };
}

/**
 * What Heat stores, as inputs. Each one that means what the program said is the program's own.
 *
 * @param imported Values that the program does not give are then left out.
 */
export function contentAsInputs(declared: Content, stored: StoredContent, imported: boolean): Content {
  const sent = inClientForm(declared, stored);
  const [ours, theirs] = [new FileDigester(sent.files ?? {}), new FileDigester(stored.files)];
  const template = ours.template(parseJson(sent.template));
  const isSameTemplate = isDeepStrictEqual(template, theirs.template(stored.template));

  const wanted = parseJson(declared.environment);
  const values = storedValues(declared, stored);
  const managed = (real: Json, stated: Json) => pick(real, (name) => !imported || name in stated);
  const wantedRegistry = recordAt(wanted, "resource_registry");
  const registry = managed(
    withoutBaseUrls(recordAt(stored.environment, "resource_registry")),
    wantedRegistry,
  );
  const isSameRegistry = isDeepStrictEqual(ours.registry(wantedRegistry), theirs.registry(registry));
  const sections = {
    parameters: values.environmentParameters,
    parameter_defaults: managed(values.defaults, recordAt(wanted, "parameter_defaults")),
    resource_registry: isSameRegistry ? wantedRegistry : registry,
  };
  const drifted = Object.entries(sections).filter(
    ([section, real]) => !isDeepStrictEqual(real, recordAt(wanted, section)),
  );

  const isIntact = (name: string) => !(name in stored.files) || ours.file(name) === theirs.file(name);
  const isSameTree = isSameTemplate && isSameRegistry && Object.keys(declared.files ?? {}).every(isIntact);
  return {
    template: isSameTemplate ? declared.template : JSON.stringify(stored.template),
    environment:
      drifted.length > 0
        ? JSON.stringify({ ...wanted, ...Object.fromEntries(drifted) })
        : declared.environment,
    files: isSameTree ? declared.files : stored.files,
    parameters: managed(values.parameters, declared.parameters ?? {}),
  };
}
