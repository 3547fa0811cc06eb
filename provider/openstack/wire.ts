/** Turns inputs into a request's body, and a response into inputs, as each descriptor's `wire` says. */
import type { Update } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import type { Field, ValueOf } from "../lifecycle/fields";
import { atLeast } from "./microversions";

/** From `Wire.read`, where the response does not tell. `undefined` would say that the object has no value. */
export const UNREADABLE = Symbol("unreadable");

/** An input's key in the service's JSON. The key alone will do for a value that is sent and read as it is. */
export interface Wire<T = unknown> {
  name: string;
  send?(value: T, microversion: string): unknown;
  /** `value` is never `null`. `declared` is the program's value. */
  read?(value: unknown, declared: T | undefined): T | undefined | typeof UNREADABLE;
}

/** For `defineFields`. */
export type Wires<Args> = { [K in keyof Required<Args>]: string | Wire<ValueOf<Args, K>> };

type WiredFields = Record<string, Field & { wire?: string | Wire }>;

/** A `Wire.read` for an input that the service does not give back. */
export const unreadable = (): typeof UNREADABLE => UNREADABLE;

function wired(fields: WiredFields) {
  return Object.entries(fields).flatMap(([input, { wire, serviceDefault }]) =>
    wire === undefined
      ? []
      : { input, serviceDefault, wire: typeof wire === "string" ? { name: wire } : wire },
  );
}

const valueOf = (object: object, key: string): unknown => Reflect.get(object, key) ?? undefined;
const isSet = (value: unknown) => value !== undefined && !(Array.isArray(value) && value.length === 0);

/** Leaves out `undefined` and empty lists, since policy forbids members some keys whatever their value. */
export function withoutUnset(body: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(body).filter(([, value]) => isSet(value)));
}

export function toRequest(fields: WiredFields, inputs: object, microversion = ""): Record<string, unknown> {
  const entries = wired(fields).map(({ input, wire }) => {
    const value = valueOf(inputs, input);
    return [wire.name, value !== undefined && wire.send ? wire.send(value, microversion) : value] as const;
  });
  return withoutUnset(Object.fromEntries(entries));
}

/** The inputs that an update has to send. One that the program took out goes back to its `serviceDefault`. */
export function toUpdateRequest<I extends object>(
  fields: WiredFields,
  { inputs, changed, repair }: Pick<Update<I, unknown>, "inputs" | "changed" | "repair">,
  microversion = "",
): Record<string, unknown> {
  const due = Object.entries(fields).map(([input, { change, serviceDefault }]) => {
    const hasChanged = (changed as ReadonlySet<string>).has(input);
    const value = valueOf(inputs, input) ?? (hasChanged ? serviceDefault : undefined);
    return [input, change === "update" && (hasChanged || repair) ? value : undefined] as const;
  });
  return toRequest(fields, Object.fromEntries(due), microversion);
}

/** For `Observation.observed`. */
export function fromResponse<I extends object>(
  fields: WiredFields,
  response: object,
  declared: I,
): Partial<I> {
  const entries = wired(fields).map(({ input, wire, serviceDefault }) => {
    const value = valueOf(response, wire.name);
    return [
      input,
      (wire.read ? wire.read(value, valueOf(declared, input)) : value) ?? serviceDefault,
    ] as const;
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== UNREADABLE)) as Partial<I>;
}

/** @param service Its name in messages, such as "Zun". */
export function requireMicroversion(input: string, needed: string, service: string, offered: string): void {
  if (atLeast(offered, needed)) return;
  throw new InputError(
    input,
    `needs ${service}'s API ${needed}, and this cloud offers ${offered}. Do without it, or have ${service} upgraded.`,
  );
}

/** Refuses each input that is set and whose descriptor's `since` is later than what the cloud offers. */
export function requireMicroversions(
  fields: WiredFields,
  inputs: object,
  service: string,
  offered: string,
): void {
  for (const [input, { since }] of Object.entries(fields)) {
    if (since !== undefined && isSet(valueOf(inputs, input)))
      requireMicroversion(input, since, service, offered);
  }
}
