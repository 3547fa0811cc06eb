/**
 * What a resource declares. Everything that Pulumi sees (check, diff, import, partial state, secrets)
 * is derived from this by the rest of the folder.
 *
 * Type parameters: `I` the inputs, `O` the outputs, and `S` the session that talks to the service.
 */
import type { z } from "zod";
import type { ChangeKind, Field, OutputFields, Values } from "./fields";
import type { Mark } from "./marks";
import type { Operation } from "./operation";
import type { Path } from "./paths";

export type FieldName<I> = keyof I & string;

/** Where an object lives. Only a "not found" from this location proves that it has gone. */
export interface Location {
  /** What identifies it, whichever settings reach it. It is stored in state and compared exactly. */
  key: Record<string, string>;
  /** The location in words, for messages. It holds no credential. */
  label: string;
  /** The address that reached it, if no input gave one. An input may be secret, and is never copied here. */
  defaultAddress?: string;
}

export interface Connection<S> {
  session: S;
  location: Location;
}

export interface Connector<I, S> {
  /** Called for every operation, so it shares logins and sockets itself. */
  connect(inputs: I, operation: Operation): Promise<Connection<S>>;
  /** Other settings for `read` and `delete`, which only have what state holds. They must reach `recorded`. */
  fallbacks?(inputs: I, recorded: Location): Partial<I>[];
  /** The address that the inputs give, such as a URI, for messages. */
  addressIn?(inputs: I): string | undefined;
  /** The parts of a location's key that a `location` field may change, such as the region. */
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
  /** What the program had said of the inputs that have drifted. */
  declared?: Partial<I>;
  /** Incomplete after a failed create, and empty for `import` and `get`. */
  outputs: Partial<O>;
  /** The object was made by someone else and adopted, or is only being looked at. */
  imported: boolean;
}

/** Bad health that the service reports, and what would repair it. */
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

export interface ReadContext<S> extends Context<S> {
  /** Set in `pulumi refresh`, the only time that `read` may have the service examine the object. */
  readonly refreshing?: boolean;
}

/** What the journal keeps for a create, to be read back after a crash. It must hold no secret. */
export type Notes = Record<string, string>;

export interface Search {
  mark: Mark;
  name: string;
  notes: Notes;
  /** Given where only what earlier runs left is sought. The creates of this run then share one listing. */
  oncePerRun?: <T>(list: () => Promise<T>) => Promise<T>;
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
  /** The object that this one replaces. It is known only where `diff` decided that, so not under `up --replace`. */
  readonly replacedId?: string;
  /**
   * Runs the call that makes the object, which must put `mark` on it, and returns the object's id. It is
   * skipped if a crashed run already made the object, and an `UncertainError` from it is settled by looking
   * for the mark. From then on a failure leaves the object in state, unless `create` has deleted it again.
   */
  createOnce(make: () => Promise<string>): Promise<string>;
  /** Writes to the journal. `undefined` removes the note. */
  note(key: string, value: string | undefined): Promise<void>;
}

export interface DeleteContext<S, I = object> extends Context<S> {
  /** The object that this run has checked and has yet to make in this one's place, also under `up --replace`. */
  readonly successor?: { owner: string; inputs: I };
  /** Set when the object is deleted ahead of its replacement: the `mark.owner` that its `create` will have. */
  readonly replacementOwner?: string;
  /** The object that has taken this one's place in state. It may be in another location. */
  readonly replacementId?: string;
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
  /** The last operation failed or the object is unhealthy: finish and repair it, even if nothing changed. */
  repair: boolean;
  /** The object has just come from another location. */
  moved?: boolean;
  /** The changed inputs of updates that failed, any part of which may have reached the object. */
  failedUpdates: Partial<I>[];
}

export interface PlannedChange<I, O> extends Change<I, O> {
  replacing: boolean;
  /** As `update` will be given them. */
  failedUpdates: Partial<I>[];
  /** The object will be deleted before the new one is made: prove now that the new one can be made. */
  deleteFirst: boolean;
}

/** What `check` knows of the program's inputs. */
export interface KnownInputs<I> {
  /** With defaults, and without the inputs that hold an unknown. */
  known: Partial<I>;
  unknown: ReadonlySet<FieldName<I>>;
  /** The program's inputs as they are, unknowns included. */
  given: Record<string, unknown>;
  /** Absent for a new object, and for the new one in a replacement. */
  olds?: I;
}

/** What a change to each input does, as the descriptors say. `Diff.inputs` can amend it. */
export interface InputChanges<I> {
  /** Where the program's values are not known yet. Those inputs are passed with their old values. */
  readonly unknown: Path[];
  /** The program's inputs as they are, unknowns included. */
  readonly given: Record<string, unknown>;
  get(field: FieldName<I>): ChangeKind | undefined;
  /** Whether the changes so far replace the object, `replaceOnChanges` included. */
  isReplacing(): boolean;
  set(field: FieldName<I>, change: ChangeKind | "none"): void;
  warn(message: string): void;
  /** Stops the preview, once every value is known. */
  refuse(path: Path | string, problem: string): void;
}

/** What a resource's `check.ts` exports: warnings, and refusals as `InputError`. Nothing here changes anything. */
export interface Check<I, S> {
  /** Runs on every check, and calls no service. */
  inputs?(operation: Operation, inputs: KnownInputs<I>): void | Promise<void>;
  /** Runs when the inputs are new or changed. */
  withService?(context: Context<S>, inputs: KnownInputs<I>): Promise<void>;
}

/** What a resource's `diff.ts` exports: what the descriptors cannot say. Nothing here changes anything. */
export interface Diff<I, O, S> {
  /** It may read local files, but calls no service. */
  inputs?(existing: Existing<I, O>, inputs: I, changes: InputChanges<I>): void | Promise<void>;
  /** Follows `inputs` in a preview or an `up`, changed or not, for a decision that needs the network. */
  online?(operation: Operation, existing: Existing<I, O>, inputs: I, changes: InputChanges<I>): Promise<void>;
  /** Runs for a change whose values are all known. */
  withService?(context: Context<S>, change: PlannedChange<I, O>): Promise<void>;
  /** What only one object in a location can have, such as `name web`. Reusing one means deleting first. */
  uniqueValues?(inputs: I, outputs: Partial<O>): string[];
  /** The data that is destroyed with the object, by name. */
  dataLost?(existing: Existing<I, O>): string[];
}

/** The two locations of a move. One that cannot be reached is the error that says why. */
export type Ends<S> = Record<End, S | Error>;
export type End = "source" | "target";

/** How an update takes an object to another location. It keeps its id. */
export interface Move<I, O, S> {
  /** Whether the program wants that. Otherwise settings that reach another location are refused. */
  isAskedFor(inputs: I): boolean;
  /** Ends that refusal: the ways to get the object there. */
  advice(existing: Existing<I, O>): string;
  /** The inputs that say where in a location the object is. The move applies them, so they replace nothing. */
  placement(existing: I, inputs: I): Partial<I>;
  /** Which end has the object, after a move that was cut short or made by hand. It changes nothing. */
  locate(ends: Ends<S>, existing: Existing<I, O>): Promise<End>;
  /** Refuses, or warns of, what can be told in a preview. */
  check(ends: Record<End, S>, existing: Existing<I, O>, inputs: I): Promise<void>;
  /** Goes as far as making the target the object's home. `settle` follows, however this ends. */
  transfer(ends: Record<End, S>, existing: Existing<I, O>, inputs: I): Promise<void>;
  /** Finishes or undoes a move, so that only the end that it returns has anything of the object. */
  settle(ends: Ends<S>, existing: Existing<I, O>): Promise<End>;
}

/** `C` is the inputs with their defaults. */
export interface Definition<I extends { name?: string }, O extends object, S, C extends I = I> {
  /** The object in messages, such as "image". */
  noun: string;
  fields: { [K in keyof Required<I>]: Field };
  /** `schemaOf(fields)`, refined by the rules that span several inputs. */
  schema: z.ZodType<unknown, I>;
  outputs: OutputFields<I, O>;
  connector: Connector<I, S>;
  /** The deadline where `customTimeouts` gives none. @default 10 */
  timeoutMinutes?(inputs: I): number;
  /** A new object can get the id of one that has gone, as when the id is a path. */
  reusesIds?: true;
  /** Makes a name that the service accepts. @default `${logicalName}-${suffix}` */
  autoName?(logicalName: string, suffix: string): string;

  check?: Check<I, S>;
  diff?: Diff<I, O, S>;
  move?: Move<I, O, S>;
  /** Every step after `createOnce` must be safe to repeat, since a crashed create is resumed from the top. */
  create(context: CreateContext<S, O>, inputs: C): Promise<O>;
  /** `undefined` only when the service says "not found". */
  read(context: ReadContext<S>, existing: Existing<I, O>): Promise<Observation<I, O> | undefined>;
  /** Never replaces the object. */
  update(context: RecordingContext<S, O>, update: Update<I, O>): Promise<O>;
  /** Returns once the object has gone, and succeeds if it had gone already. */
  delete(context: DeleteContext<S, I>, existing: Existing<I, O>): Promise<void>;
  /** The objects that carry the mark's nonce or its owner. */
  findMarked(context: Context<S>, search: Search): Promise<Marked[]>;
  /** The id of the object with this id or name, for `import` and `get`. */
  findId(context: Context<S>, reference: string, inputs: Partial<I>): Promise<string | undefined>;
}

export type AnyDefinition = Definition<Values, Record<string, unknown>, unknown>;
