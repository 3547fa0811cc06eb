/** Which inputs and outputs are secret, and how the engine is told so. */
import type { AnyDefinition } from "./definition";
import type { Properties, Request } from "./meta";
import type { Call } from "./operation";
import { isRecord, type Path, valueAt } from "./paths";
import { urlPartsIn } from "./redactor";
import type { State } from "./state";

const SIGNATURE = { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270" };

/** The form in which the engine takes a value as secret. */
export function asSecret(value: unknown): unknown {
  return value === undefined ? undefined : { ...SIGNATURE, value };
}

/**
 * Where the engine already holds a plain map under the same key, recent versions drop the mark from a secret
 * map that we return. Marks on its entries survive.
 */
export function secretByEntry(value: unknown): unknown {
  if (!isRecord(value)) return asSecret(value);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, secretByEntry(child)]));
}

/** For inputs only: the SDK hands a program the raw wrapper of an output that is marked twice. */
function secretThroughout(value: unknown): unknown {
  return asSecret(isRecord(value) ? secretByEntry(value) : value);
}

export function withSecretsAt(value: unknown, paths: readonly Path[], mark = secretThroughout): unknown {
  if (paths.length === 0) return value;
  if (paths.some((path) => path.length === 0)) return mark(value);
  const wrap = (child: unknown, key: string | number) =>
    withSecretsAt(
      child,
      paths.filter((path) => path[0] === key).map((path) => path.slice(1)),
      mark,
    );
  if (Array.isArray(value)) return value.map(wrap);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, wrap(child, key)]));
}

export function uniquePaths(paths: readonly Path[]): Path[] {
  return [...new Map(paths.map((path) => [JSON.stringify(path), path]))].sort().map(([, path]) => path);
}

/** Where the program gave a secret, and where a descriptor says that a value is one. */
export function secretPaths({ fields }: AnyDefinition, { inputs, meta }: Request): Path[] {
  const declared = Object.entries(fields).flatMap(([name, { secret }]) => {
    const inside = secret === true ? [[]] : (secret?.(inputs[name]) ?? []);
    return inside.map((path) => [name, ...path]);
  });
  const given = declared.filter((path) => valueAt(inputs, path) !== undefined);
  return uniquePaths([...(meta.secrets ?? []), ...given]);
}

/** Whole inputs are encrypted, not just their secret parts, since drift can move a part elsewhere. */
export function secretFields(state: State): string[] {
  return [...new Set(state.meta.secrets?.map((path) => String(path[0])))];
}

function declaredSecretOutputs(definition: AnyDefinition, outputs: Properties): string[] {
  return Object.entries(definition.outputs)
    .filter(([, { secret }]) => secret === true || secret?.(outputs))
    .map(([name]) => name);
}

export function secretOutputs(definition: AnyDefinition, state: State): string[] {
  const secret = secretFields(state);
  const repeatsSecret = (output: string) =>
    [output, ...(definition.outputs[output]?.from ?? [])].some((name) => secret.includes(name));
  return [
    ...Object.keys(state.outputs).filter(repeatsSecret),
    ...declaredSecretOutputs(definition, state.outputs),
  ];
}

/** Keeps the secrets of each request or state out of the call's messages. */
export function hideSecrets(call: Call, definition: AnyDefinition, ...sources: (Request | State)[]): void {
  for (const source of sources) {
    const state = "outputs" in source ? source : undefined;
    for (const inputs of [source.inputs, ...(state?.failedUpdates ?? [])]) {
      for (const path of secretPaths(definition, source)) call.hide(valueAt(inputs, path));
      // A URL that is only a credential keeps its host and path in messages, since they say what went wrong.
      for (const path of source.meta.secrets ?? []) call.hide(urlPartsIn(valueAt(inputs, path)));
    }
    if (state) call.hide(declaredSecretOutputs(definition, state.outputs).map((name) => state.outputs[name]));
  }
}
