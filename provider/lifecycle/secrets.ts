/** Which inputs and outputs are secret, and how the engine is told so. */
import type { AnyDefinition } from "./definition";
import type { Values } from "./fields";
import type { Properties, Request } from "./meta";
import type { Call } from "./operation";
import { childrenOf, isRecord, type Path, valueAt } from "./paths";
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
function secretByEntry(value: unknown): unknown {
  if (!isRecord(value)) return asSecret(value);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, secretByEntry(child)]));
}

/** Not for outputs that a program reads: Pulumi's SDK hands it the raw wrapper of a value that is marked twice. */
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
  const declared = Object.keys(inputs).flatMap((name) => {
    const secret = fields[name]?.secret;
    const inside = secret === true ? [[]] : (secret?.(inputs[name]) ?? []);
    return inside.map((path) => [name, ...path]);
  });
  const given = declared.filter((path) => valueAt(inputs, path) !== undefined);
  return uniquePaths([...(meta.secrets ?? []), ...given]);
}

/** Whole inputs are encrypted, not just their secret parts, since drift can move a part elsewhere. */
export function secretFields(state: Pick<State, "meta">): string[] {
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

const isWhollySecret = (state: State, name: string) =>
  state.meta.secrets?.some((path) => path.join() === name);

export function markOutputs(definition: AnyDefinition, state: State): Properties {
  const hidden = secretOutputs(definition, state);
  const shadowsPlainMap = (output: string) =>
    state.secretSinceRefresh?.includes(output) ||
    (isRecord(state.inputs[output]) && !isWhollySecret(state, output));
  const encode = (output: string, value: unknown) => {
    if (!hidden.includes(output)) return value;
    return shadowsPlainMap(output) ? secretByEntry(value) : asSecret(value);
  };
  return Object.fromEntries(
    Object.entries(state.outputs).map(([output, value]) => [output, encode(output, value)]),
  );
}

/** The engine marks a whole list if any of it is secret, and a value must not be marked twice. */
function upToFirstList(inputs: Values, path: Path): Path {
  const length = path.findIndex((_, index) => Array.isArray(valueAt(inputs, path.slice(0, index))));
  return length < 0 ? path : path.slice(0, length);
}

/**
 * The inputs, for echoing as outputs. They are marked as the engine has them, so that a preview shows only what
 * changed. After drift or a failure a secret may be anywhere in its input, or be plain in the engine's.
 */
export function markInputs(state: State): Values {
  const { inputs, meta, failure, secretSinceRefresh = [] } = state;
  if (failure !== undefined)
    return withSecretsAt(
      inputs,
      secretFields(state).map((name) => [name]),
    ) as Values;
  const drifted = secretFields(state).filter(
    (name) => secretSinceRefresh.includes(name) && !isWhollySecret(state, name),
  );
  const paths = (meta.secrets ?? []).map((path) => upToFirstList(inputs, path));
  const marked = withSecretsAt(inputs, paths, asSecret) as Values;
  return { ...marked, ...Object.fromEntries(drifted.map((name) => [name, secretByEntry(inputs[name])])) };
}

function leavesOf(value: unknown, path: Path = []): [Path, unknown][] {
  if (typeof value !== "object") return value === undefined ? [] : [[path, value]];
  return childrenOf(value).flatMap(([key, child]) => leavesOf(child, [...path, key]));
}

/** Shorter text turns up elsewhere by chance. */
const MIN_MOVED_SECRET_LENGTH = 8;

/**
 * What was secret stays so. Under `ignoreChanges` the engine puts an old value back after the SDK has said where
 * the secrets are, and hands it to us as plain text.
 */
export function withOldSecrets(definition: AnyDefinition, request: Request, olds: Request): Request {
  const oldPaths = olds.meta.secrets ?? [];
  if (oldPaths.length === 0) return request;
  const secretNow = secretPaths(definition, request);
  const isSecretNow = (path: Path) =>
    secretNow.some((secret) => secret.every((step, at) => step === path[at]));
  const kept = oldPaths.filter((path) =>
    leavesOf(valueAt(olds.inputs, path), path).some(
      ([at, value]) => valueAt(request.inputs, at) === value && !isSecretNow(at),
    ),
  );
  const oldValues = new Set(
    oldPaths.flatMap((path) => leavesOf(valueAt(olds.inputs, path)).map(([, value]) => value)),
  );
  const moved = (oldValues.size > 0 ? leavesOf(request.inputs) : [])
    .filter(
      ([, value]) =>
        typeof value === "string" && value.length >= MIN_MOVED_SECRET_LENGTH && oldValues.has(value),
    )
    .filter(([path, value]) => valueAt(olds.inputs, path) !== value && !isSecretNow(path))
    .map(([path]) => path);
  if (kept.length + moved.length === 0) return request;
  const secrets = uniquePaths([...(request.meta.secrets ?? []), ...kept, ...moved]);
  return { ...request, meta: { ...request.meta, secrets } };
}

/** Keeps the secrets of each request or state out of the call's messages. */
export function hideSecrets(call: Call, definition: AnyDefinition, ...sources: (Request | State)[]): void {
  for (const source of sources) {
    const state = "outputs" in source ? source : undefined;
    const paths = secretPaths(definition, source);
    for (const inputs of [source.inputs, state?.declared, ...(state?.failedUpdates ?? [])]) {
      for (const path of paths) call.hide(valueAt(inputs, path));
      // A URL that is only a credential keeps its host and path in messages, since they say what went wrong.
      for (const path of source.meta.secrets ?? []) call.hide(urlPartsIn(valueAt(inputs, path)));
    }
    if (state) call.hide(declaredSecretOutputs(definition, state.outputs).map((name) => state.outputs[name]));
  }
}
