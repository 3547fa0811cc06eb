/** Makes a Pulumi dynamic provider from a definition. */
import type { dynamic } from "@pulumi/pulumi";
import { check } from "./check";
import { create } from "./create";
import type { AnyDefinition, Definition } from "./definition";
import { remove } from "./delete";
import { diff, quietDiff } from "./diff";
import { type Properties, readRequest } from "./meta";
import { get, refresh } from "./read";
import { Run } from "./run";
import { type StableOutputs, stableOutputs } from "./stable-outputs";
import { update } from "./update";

export type Provider = Required<Omit<dynamic.ResourceProvider<Properties, Properties>, "configure">> & {
  definition: AnyDefinition;
  stableOutputs(olds: Properties, news: Properties): Promise<StableOutputs>;
};

export function defineProvider<I extends { name?: string }, O extends object, S, C extends I = I>(
  typed: Definition<I, O, S, C>,
): Provider {
  // The schema vouches for the inputs in `check`, and the outputs are the definition's own.
  const definition = typed as unknown as AnyDefinition;
  const run = new Run();

  return {
    definition,
    stableOutputs: (olds, news) => stableOutputs(definition, olds, news),
    check: async (olds, news) => await check(definition, olds, news, run),
    async diff(id, olds, news) {
      const urn = readRequest(news).meta?.urn;
      if (!run.checked.delete(urn)) return await quietDiff(definition, olds, news);
      run.oldIds.set(urn, id);
      run.replacementUrns.delete(id);
      const result = await diff(definition, olds, news, run.oldInputs.get(urn));
      if (result.replaces?.length) run.replacementUrns.set(id, urn);
      return result;
    },
    async create(news) {
      run.newInputs.delete(readRequest(news).meta.urn);
      return await create(definition, news, run);
    },
    read: async (id, olds = {}) =>
      await ("__meta" in olds ? get(definition, id, olds) : refresh(definition, olds)),
    update: async (_id, olds, news) => await update(definition, olds, news),
    delete: async (_id, olds) => await remove(definition, olds, run),
  };
}
