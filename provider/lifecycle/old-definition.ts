/** Lets the resources that have no descriptors yet keep working. It goes when the last of them is ported. */
import type { z } from "zod";
import type * as D from "./definition";
import type { ChangeKind, Field, Values } from "./fields";
import type { Operation } from "./operation";
import type { Path } from "./paths";
import { defineProvider as define, type Provider } from "./provider";

type Rule<T> = { effect: ChangeKind; same?(a: T, b: T): boolean };
type Unknown<I> = ReadonlySet<D.FieldName<I>>;
type Kept =
  "noun" | "schema" | "connector" | "timeoutMinutes" | "autoName" | "create" | "read" | "update" | "delete";

export interface Definition<
  I extends { name?: string },
  O extends object,
  S,
  K extends keyof I = never,
> extends Pick<D.Definition<I, O, S, I & Required<Pick<I, K>>>, Kept> {
  fields: { [F in keyof Required<I>]: ChangeKind | Rule<NonNullable<I[F]>> | { change: ChangeKind } };
  defaults?: Required<Pick<I, K>>;
  credentials?(inputs: Partial<I>): Path[];
  derived?: { [F in keyof O]?: D.FieldName<I>[] };
  secretOutputs?(outputs: Partial<O>): D.FieldName<O>[];
  inspect?(operation: Operation, known: Partial<I>, unknown: Unknown<I>): void | Promise<void>;
  validate?(context: D.Context<S>, known: Partial<I>, unknown: Unknown<I>, olds?: I): Promise<void>;
  compare?: D.Diff<I, O, S>["inputs"];
  review?: D.Diff<I, O, S>["withService"];
  claims?: D.Diff<I, O, S>["uniqueValues"];
  losses?: D.Diff<I, O, S>["dataLost"];
  find: D.Definition<I, O, S>["findMarked"];
  lookup: D.Definition<I, O, S>["findId"];
  probe?(context: D.Context<S>, existing: D.Existing<I, O>): Promise<void>;
}

export function defineProvider<I extends { name?: string }, O extends object, S, K extends keyof I>(
  typed: Definition<I, O, S, K>,
): Provider {
  const old = typed as unknown as Definition<Values, Record<string, unknown>, unknown, string>;
  const fields = Object.entries(old.fields).map(([name, rule]) => {
    const given =
      typeof rule === "string"
        ? { change: rule }
        : "effect" in rule
          ? { ...rule, change: rule.effect }
          : rule;
    const secret = (value: unknown) =>
      (old.credentials?.({ [name]: value }) ?? [])
        .filter((path) => path[0] === name)
        .map((path) => path.slice(1));
    return [name, { ...given, default: old.defaults?.[name], secret } as unknown as Field] as const;
  });
  const outputs = [...Object.keys(old.derived ?? {}), "adminPassword", "__minionKey", "outputs"].map(
    (name) => {
      const secret = (values: Values) => old.secretOutputs?.(values).includes(name) ?? false;
      return [name, { from: old.derived?.[name], secret }] as const;
    },
  );
  return define<Values, Record<string, unknown>, unknown, Values>({
    ...old,
    fields: Object.fromEntries(fields) as D.AnyDefinition["fields"],
    outputs: Object.fromEntries(outputs),
    check: {
      inputs: (operation, { known, unknown }) => old.inspect?.(operation, known, unknown),
      withService:
        old.validate && ((context, { known, unknown, olds }) => old.validate!(context, known, unknown, olds)),
    },
    diff: { inputs: old.compare, withService: old.review, uniqueValues: old.claims, dataLost: old.losses },
    async read(context, existing) {
      if (context.refreshing) await old.probe?.(context, existing);
      return old.read(context, existing);
    },
    findMarked: old.find,
    findId: old.lookup,
  });
}
