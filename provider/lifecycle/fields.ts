/** The descriptors in which a resource declares each of its inputs and outputs, and what follows from them. */
import { isDeepStrictEqual } from "node:util";
import type { Unwrap } from "@pulumi/pulumi";
import { z } from "zod";
import type { Change } from "./definition";
import { childrenOf, type Path } from "./paths";

/** What changing an input does. */
export type ChangeKind =
  /** The input says how to work (a method, a policy). Only state is updated. */
  | "state"
  /** The input says how to connect. Only state is updated, and reaching another location is refused. */
  | "connection"
  /** As `connection`, but reaching a location that differs in `Connector.movable` replaces the object. */
  | "location"
  | "update"
  | "replace";

export interface Field<T = unknown> {
  /** Strict objects throughout. It only validates, and a refinement may meet `UNKNOWN` in place of any value. */
  schema: z.ZodType;
  change: ChangeKind;
  /** Another input, by which the resource's `diff` amends `change`. */
  subjectTo?: string;
  /** Applied where the program gives no value. It does not describe an imported object, which is left as it is. */
  default?: T;
  /** What the service does when it is sent no value. Ceasing to state it changes only state. */
  serviceDefault?: T;
  /** Two values are the same if this makes them deeply equal. */
  meaning?(value: T): unknown;
  /** Whether two values are the same, where no `meaning` can be made of one alone. */
  same?(a: T, b: T): boolean;
  /** The value, or the parts of it at these paths, are secret even as plain text. It may be invalid or unknown. */
  secret?: true | ((value: unknown) => Path[]);
  /** The input says what to wait for or report. A change runs `update`, but says nothing about the object. */
  onlyAffectsOutputs?: true;
  /** The first microversion that has this input. */
  since?: string;
}

export type Fields = Record<string, Field>;

/** The value that a provider is given for an argument. */
export type ValueOf<Args, K extends keyof Args> = NonNullable<Unwrap<Args[K]>>;

/** The nested keys of a type, such as `"mounts" | "mounts.volumeId"`. A map's keys are the user's own. */
type KeysIn<T> = T extends readonly (infer Item)[]
  ? KeysIn<Item>
  : T extends object
    ? string extends keyof T
      ? never
      : { [K in keyof T & string]-?: K | `${K}.${KeysIn<T[K]>}` }[keyof T & string]
    : never;

type Mismatch<Documented, Accepted> =
  | Exclude<KeysIn<Documented>, KeysIn<Accepted>>
  | Exclude<KeysIn<Accepted>, KeysIn<Documented>>
  | ([Documented] extends [Accepted] ? never : "its type")
  | (undefined extends Accepted ? (undefined extends Documented ? never : "being optional") : never);

type AgreesWith<Args, K, Schema> = K extends keyof Args
  ? [Mismatch<Unwrap<Args[K]>, z.input<Schema>>] extends [never]
    ? unknown
    : { differsFromArgsIn: Mismatch<Unwrap<Args[K]>, z.input<Schema>> }
  : { isMissingFromArgs: K };

type Descriptors<Args, Wires extends Record<keyof Args, unknown>> = {
  [K in keyof Required<Args>]: Field<ValueOf<Args, K>> & { wire?: Wires[K] };
};

/**
 * Declares a resource's inputs. It fails to compile unless they are those of `Args`, at every depth.
 * `Wires` gives the type of each input's `wire`: where the service keeps it, and in what form.
 */
export function defineFields<Args, Wires extends Record<keyof Args, unknown> = Record<keyof Args, never>>() {
  // `S` and `D` are inferred by input: its schema, and its default or else `unknown`.
  return <S, D>(
    fields: { [K in keyof S]: { schema: S[K] } } & { [K in keyof D]: { default?: D[K] } } & NoInfer<
        Descriptors<Args, Wires> & { [K in keyof S]: AgreesWith<Args, K, S[K]> }
      >,
  ) =>
    fields as unknown as {
      [K in keyof S & keyof D & keyof Args]: Omit<Descriptors<Args, Wires>[K], "schema"> & {
        schema: S[K];
      } & (unknown extends D[K] ? unknown : { default: D[K] });
    };
}

type Schemas = Record<string, Pick<Field, "schema">>;
type Shape<F extends Schemas> = { [K in keyof F]: F[K]["schema"] };

export type InputsOf<F extends Schemas> = z.input<z.ZodObject<Shape<F>, z.core.$strict>>;

/** The inputs as `create` is given them. */
export type WithDefaults<F extends Schemas> = InputsOf<F> & {
  [K in keyof F as F[K] extends { default: unknown } ? K : never]: NonNullable<z.input<F[K]["schema"]>>;
};

export function schemaOf<F extends Schemas>(fields: F) {
  const shape = Object.fromEntries(Object.entries(fields).map(([name, { schema }]) => [name, schema]));
  return z.strictObject(shape as Shape<F>);
}

export interface Output<I, O> {
  /** The inputs that it can repeat, and that make it secret. An input of the same name always does. */
  from?: (keyof I & string)[];
  /** Whether it is secret whatever the inputs are. */
  secret?: true | ((outputs: Partial<O>) => boolean);
  /** Only an update of these inputs can change it, so otherwise a preview knows it. Absent, any update may. */
  stableUnless?: (keyof I & string)[];
  /** Its value after any other update, with `UNKNOWN` for each part, or all, that cannot be proved. */
  afterUpdate?(
    change: Change<I, O> & { unknown: ReadonlySet<string>; given: Record<string, unknown> },
  ): unknown;
}

/** One for each output. An output whose name starts with `__` is not shown to users. */
export type OutputFields<I, O> = { [K in keyof Required<O>]: Output<I, O> };

/** Inputs as the shared code sees them. */
export type Values = Record<string, unknown> & { name?: string };

export const changeOf = (fields: Fields, name: string): ChangeKind => fields[name]?.change ?? "state";
export const touchesObject = (change?: ChangeKind): boolean => change === "update" || change === "replace";
export const isConnectionSetting = (change?: ChangeKind): boolean =>
  change === "connection" || change === "location";

/** A `meaning` for a list whose order and repeats do not matter. */
export const asSet = (items: readonly unknown[]): string[] =>
  [...new Set(items.map((item) => JSON.stringify(item)))].sort();

function isEmpty(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && childrenOf(value).length === 0);
}

/** An empty list or map says the same as none at all. */
export function isSame(field: Field | undefined, a: unknown, b: unknown): boolean {
  if (a === undefined || b === undefined) return isEmpty(a) && isEmpty(b);
  if (isDeepStrictEqual(a, b)) return true;
  return field?.meaning
    ? isDeepStrictEqual(field.meaning(a), field.meaning(b))
    : Boolean(field?.same?.(a, b));
}

export function pick(values: Values, keep: (name: string) => boolean): Values {
  return Object.fromEntries(Object.entries(values).filter(([name]) => keep(name)));
}

/** What a program leaves out of an imported object is unmanaged, so no default may describe the object. */
export function withDefaults(fields: Fields, inputs: Values, imported = false): Values {
  const defaults = Object.entries(fields)
    .filter(([, field]) => field.default !== undefined && !(imported && touchesObject(field.change)))
    .map(([name, field]) => [name, field.default] as const);
  return { ...Object.fromEntries(defaults), ...inputs };
}
