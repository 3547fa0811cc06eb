/**
 * What a resource declares. Everything that Pulumi sees (check, diff, import, partial state, secrets)
 * is derived from this by the rest of the folder.
 *
 * Type parameters: `I` the inputs, `O` the outputs, `S` the session that talks to the service, and `D` the
 * inputs that have a default.
 */
import type { z } from "zod";
import type { Mark } from "./marks";
import type { Operation } from "./operation";
import type { Path } from "./paths";

export interface Named {
  name?: string;
}

export type FieldName<I> = keyof I & string;

/** What changing an input does. */
export type ChangeKind =
  /** Says how to work (a method, a policy). Only state is updated. */
  | "state"
  /** Says how to reach the place. Only state is updated, and a different place is refused. */
  | "connection"
  /** As `route`, but reaching a place that differs in `Connector.movable` replaces the object. */
  | "location"
  | "update"
  | "replace";

export interface Rule<T> {
  effect: ChangeKind;
  /** Whether two values mean the same. By default they must be deeply equal. */
  same?(a: T, b: T): boolean;
}

/** Where an object lives. Only a "not found" from this place proves that it has gone. */
export interface Location {
  /** What identifies the place, whatever route reaches it. It is stored in state and compared exactly. */
  key: Record<string, string>;
  /** The place in words, for messages. It holds no credential. */
  label: string;
}

export interface Connection<S> {
  session: S;
  location: Location;
}

export interface Connector<I, S> {
  /** Called for every operation, so it shares logins and sockets itself. */
  connect(inputs: I, operation: Operation): Promise<Connection<S>>;
  /** Other routes for `read` and `delete`, which only have what state holds. They must reach `recorded`. */
  fallbacks?(inputs: I, recorded: Location): Partial<I>[];
  /** The parts of a place's key that a `move` field may change, such as the region. */
  movable?: string[];
}

export interface Context<S> extends Operation {
  readonly session: S;
}

/** An object as state knows it. */
export interface Existing<I, O> {
  id: string;
  name: string;
  /** As last applied or observed, with defaults. An imported object has none: what is absent is unmanaged. */
  inputs: I;
  /** Incomplete after a failed create, and empty for `import` and `get`. */
  outputs: Partial<O>;
  /** The object was made by someone else and adopted, or is only being looked at. */
  imported: boolean;
}

/** Bad health that the service reports, and what would mend it. */
export interface Unhealthy {
  reason: string;
  repair: "update" | "replace";
}

export interface Observation<I, O> {
  outputs: O;
  /**
   * The real value of each input that can be read back, `name` included. A key set to `undefined` is absent
   * from the object, and a missing key cannot be read. Undeclared inputs are ignored, but inside a map or a
   * list it is for the resource to leave other people's entries out.
   */
  observed: Partial<I>;
  unhealthy?: Unhealthy;
}

/** What the journal keeps for a create, to be read back after a crash. It must hold no secret. */
export type Notes = Record<string, string>;

export interface Search {
  mark: Mark;
  name: string;
  notes: Notes;
}

export interface Marked {
  id: string;
  nonce: string | undefined;
}

export interface RecordingContext<S, O> extends Context<S> {
  /** Outputs to keep in state should the operation fail from here on. */
  record(outputs: Partial<O>): void;
}

export interface CreateContext<S, O> extends RecordingContext<S, O>, Search {
  /** An earlier create with this nonce was cut short, perhaps with other inputs. Parts of it may exist. */
  readonly resumed: boolean;
  /**
   * Runs the call that makes the object, which must put `mark` on it, and returns the object's id. It is
   * skipped if a crashed run already made the object, and an `UncertainError` from it is settled by looking
   * for the mark. From then on a failure leaves the object in state, unless `create` has deleted it again.
   */
  createOnce(make: () => Promise<string>): Promise<string>;
  /** Writes to the journal. `undefined` removes the note. */
  note(key: string, value: string | undefined): Promise<void>;
}

export interface Change<I, O> {
  /** The object as it is. */
  existing: Existing<I, O>;
  /** The inputs that it should have. `name` is its present one where the program gives none. */
  inputs: I;
  /** The inputs whose change touches the object. */
  changed: ReadonlySet<FieldName<I>>;
}

export interface Update<I, O> extends Change<I, O> {
  /** The last operation failed or the object is in unhealthy: finish and mend it, even if nothing changed. */
  repair: boolean;
  /** The changed inputs of updates that failed, any part of which may have reached the object. */
  failedUpdates: Partial<I>[];
}

export interface PlannedChange<I, O> extends Change<I, O> {
  replacing: boolean;
  /** The object will be deleted before its successor is made: prove now that the successor can be had. */
  deleteFirst: boolean;
}

/** The verdict on each input, which `Definition.compare` can amend. */
export interface InputChanges<I> {
  /** Where the program's values are not known yet. Those inputs are passed with their old values. */
  readonly unknown: Path[];
  /** The program's inputs as they are, unknowns included. */
  readonly given: Record<string, unknown>;
  get(field: FieldName<I>): ChangeKind | undefined;
  set(field: FieldName<I>, effect: ChangeKind | "none"): void;
  warn(message: string): void;
  /** Stops the preview, once every value is known. */
  refuse(path: Path | string, problem: string): void;
}

export interface Definition<I extends Named, O extends object, S, D extends keyof I = never> {
  /** The object in messages, such as "image". */
  noun: string;
  /** Strict objects throughout. It only validates: defaults and transforms are not applied to the inputs. */
  schema: z.ZodType<unknown, I>;
  fields: { [K in keyof Required<I>]: ChangeKind | Rule<NonNullable<I[K]>> };
  defaults?: Required<Pick<I, D>>;
  connector: Connector<I, S>;
  /** The deadline where `customTimeouts` gives none. @default 10 */
  timeoutMinutes?(inputs: I): number;
  /** Makes a name that the service accepts. @default `${logicalName}-${suffix}` */
  autoName?(logicalName: string, suffix: string): string;

  /** Inputs that are secret even when given as plain text. It may be passed unknown or invalid values. */
  credentials?(inputs: Partial<I>): Path[];
  /** For each output, the inputs that make it secret. An input of the same name always does. */
  derived?: { [K in keyof O]?: FieldName<I>[] };
  /** Outputs that are secret whatever the inputs are. */
  secretOutputs?(outputs: Partial<O>): FieldName<O>[];

  /** Advice and refusals (`InputError`) that need no service. Runs on every check, with the known inputs. */
  inspect?(operation: Operation, known: Partial<I>, unknown: ReadonlySet<FieldName<I>>): void | Promise<void>;
  /** Asks the service about new or changed inputs, changing nothing. Inputs with an unknown are left out. */
  validate?(
    context: Context<S>,
    known: Partial<I>,
    unknown: ReadonlySet<FieldName<I>>,
    olds?: I,
  ): Promise<void>;
  /** The rules that `fields` cannot hold. It may read local files, but calls no service. */
  compare?(existing: Existing<I, O>, inputs: I, changes: InputChanges<I>): void | Promise<void>;
  /** Asks the service about a planned change whose values are all known, changing nothing. */
  review?(context: Context<S>, review: PlannedChange<I, O>): Promise<void>;
  /** What only one object in a place can hold, such as `name web`. Reusing one means deleting first. */
  claims?(inputs: I, outputs: Partial<O>): string[];
  /** The data that is destroyed with the object, by name. */
  losses?(existing: Existing<I, O>): string[];

  /** The objects that carry the mark's nonce or its owner. */
  find(context: Context<S>, search: Search): Promise<Marked[]>;
  /** The id of the object with this id or name, for `import` and `get`. */
  lookup(context: Context<S>, reference: string, inputs: Partial<I>): Promise<string | undefined>;
  /** Every step after `once` must be safe to repeat, since a crashed create is resumed from the top. */
  create(context: CreateContext<S, O>, inputs: I & Required<Pick<I, D>>): Promise<O>;
  /** Has the service examine the object. It runs before `read`, in a refresh only. */
  probe?(context: Context<S>, existing: Existing<I, O>): Promise<void>;
  /** `undefined` only when the service says "not found". */
  read(context: Context<S>, existing: Existing<I, O>): Promise<Observation<I, O> | undefined>;
  /** Never replaces the object. */
  update(context: RecordingContext<S, O>, update: Update<I, O>): Promise<O>;
  /** Returns once the object has gone, and succeeds if it had gone already. */
  delete(context: Context<S>, existing: Existing<I, O>): Promise<void>;
}

/** Inputs and outputs as the shared code sees them. */
export type Values = Record<string, unknown> & Named;

export type AnyDefinition = Definition<Values, Record<string, unknown>, unknown, string>;
