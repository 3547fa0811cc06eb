/** What `adopt` needs to know of each kind of object, and the values that are not written as literals. */
import type { AnyDefinition, Context } from "../../provider/lifecycle/definition";
import type { Values } from "../../provider/lifecycle/fields";
import { isRecord } from "../../provider/lifecycle/paths";
import type { ServiceType } from "../../provider/openstack/catalog";

/** A value that the program takes from the stack's secret configuration. */
export class Secret {
  constructor(readonly value: unknown) {}
}

/** An output of another object's resource. `value` is written where the program has no such resource. */
export class Reference {
  constructor(
    readonly value: string,
    readonly kind: string,
    /** The other object's id or name. */
    readonly target: string,
    readonly output: string,
  ) {}
}

export interface Description {
  /** They may hold a `Secret` or a `Reference` at any depth. */
  inputs: Values;
  /** The parts of the object that no input expresses. */
  unmanaged: string[];
  /** To be written beside the program, by their path from it. */
  files?: Record<string, string>;
  /** The inputs as the provider will be given them, where the SDK first reads files. */
  forProvider?(inputs: Values): Promise<Values>;
}

export interface Found {
  id: string;
  name: string;
  /** This package made it. */
  marked: boolean;
  /**
   * @param folder Where its files may go. Absent if the program is only printed.
   * @throws CannotAdopt
   */
  describe(folder?: string): Description | Promise<Description>;
}

/** The object stays unmanaged as a whole, for this reason. */
export class CannotAdopt extends Error {}

export interface Kind<S = unknown> {
  /** As `--kind` takes it. */
  name: string;
  className: string;
  definition: AnyDefinition;
  reachedBy: "uri" | "cloud";
  service?: ServiceType;
  /** Its descriptions are made by the provider's own comparison, so the object need not be read again. */
  isExact?: true;
  list(context: Context<S>): Promise<Found[]>;
}

/** The inputs as they are once the program has run. */
export function resolved<T>(value: T): T {
  if (value instanceof Secret || value instanceof Reference) return resolved(value.value as T);
  if (Array.isArray(value)) return value.map(resolved) as T;
  if (!isRecord(value)) return value;
  const given = Object.entries(value).filter(([, child]) => child !== undefined);
  return Object.fromEntries(given.map(([key, child]) => [key, resolved(child)])) as T;
}
