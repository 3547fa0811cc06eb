/** Makes a Pulumi dynamic provider from a definition. */
import type { dynamic } from "@pulumi/pulumi";
import { check } from "./check";
import { create } from "./create";
import type { AnyDefinition, Definition } from "./definition";
import { remove } from "./delete";
import { diff, quietDiff } from "./diff";
import { type Meta, type Properties } from "./meta";
import { get, refresh } from "./read";
import { update } from "./update";

export type Provider = Required<Omit<dynamic.ResourceProvider<Properties, Properties>, "configure">> & {
  definition: AnyDefinition;
};

const urnOf = (inputs: Properties) => (inputs.__meta as Meta | undefined)?.urn ?? "";

export function defineProvider<I extends { name?: string }, O extends object, S, C extends I = I>(
  typed: Definition<I, O, S, C>,
): Provider {
  // The schema vouches for the inputs in `check`, and the outputs are the definition's own.
  const definition = typed as unknown as AnyDefinition;
  // The host does not say why it calls `diff`. Only the one that decides an `up` comes after a `check`.
  const checked = new Set<string>();
  const replaced = new Map<string, string>();
  /** By the old object's id, the URN of each replacement that `diff` has asked for and `create` has yet to make. */
  const awaited = new Map<string, string>();

  return {
    definition,
    async check(olds, news) {
      if (olds.__meta !== undefined) checked.add(urnOf(news));
      return await check(definition, olds, news);
    },
    async diff(id, olds, news) {
      if (!checked.delete(urnOf(news))) return await quietDiff(definition, olds, news);
      replaced.set(urnOf(news), id);
      awaited.delete(id);
      const result = await diff(definition, olds, news);
      if (result.replaces?.length) awaited.set(id, urnOf(news));
      return result;
    },
    async create(news) {
      const replacedId = replaced.get(urnOf(news));
      if (replacedId) awaited.delete(replacedId);
      return await create(definition, news, replacedId);
    },
    read: async (id, olds = {}) =>
      await ("__meta" in olds ? get(definition, id, olds) : refresh(definition, olds)),
    update: async (_id, olds, news) => await update(definition, olds, news),
    delete: async (id, olds) => await remove(definition, olds, awaited.get(id)),
  };
}
