/**
 * Keeps outputs known in a preview where Pulumi would hide them, so that dependents preview truly.
 *
 * For a resource that stays the same the engine sends its stored outputs, and one that is absent counts as unknown.
 * For one that is created or updated it sends only the checked inputs, and for an update the id too.
 */
import * as pulumi from "@pulumi/pulumi";
import type providers from "../../provider";
import type { Properties } from "../../provider/lifecycle/meta";
import { UNKNOWN } from "../../provider/lifecycle/paths";
import type { StableOutputs } from "../../provider/lifecycle/stable-outputs";
import type { StoredState } from "../../provider/lifecycle/state";
import { replaceOutput } from "./lazy-output";
import { isUnknown, unknown, valueWithUnknowns } from "./pulumi-internals";
import { mapDeep, withoutSecretMarks } from "./secrets";
import { type Stored, storedOutputs } from "./stored-outputs";

async function oldOutputs(urn: string, id: unknown, code: unknown): Promise<Properties | undefined> {
  const stored = await storedOutputs().catch((error: unknown): Stored => {
    void pulumi.log.debug(`Outputs of updated resources stay unknown: ${String(error)}`);
    return {};
  });
  // With an alias, state still has it under another URN.
  const candidates = stored[urn] ? [stored[urn]] : Object.values(stored);
  const matches = candidates.filter((one) => one?.outputs.__id === id && one?.outputs.__provider === code);
  return matches.length === 1 ? matches[0]?.outputs : undefined;
}

/** Only a preview that reads an output of a resource to be updated pays for loading its provider. */
// eslint-disable-next-line @typescript-eslint/no-require-imports
const loadProviders = () => require("../../provider") as typeof providers;

const known = (value: unknown, secret: boolean) => (secret ? pulumi.secret(value) : pulumi.output(value));

export function improvePreview(
  resource: pulumi.CustomResource,
  provider: keyof typeof providers,
  inputs: readonly string[],
  outputs: readonly string[],
  secretOutputs: string[] = [],
): void {
  const sent = { ...resource } as unknown as Record<string, pulumi.Output<unknown>>;
  const valueOf = async (name: string) =>
    sent[name] && withoutSecretMarks(await valueWithUnknowns(sent[name]));
  let stable: Promise<StableOutputs> | undefined;

  async function findStableOutputs(): Promise<StableOutputs> {
    const [urn, id, code] = await Promise.all(["urn", "id", "__provider"].map(valueOf));
    const olds =
      typeof id === "string" && typeof code === "string" && (await oldOutputs(String(urn), id, code));
    if (!olds) return {};
    const news = await Promise.all(
      [...inputs, "__meta"].map(async (name) => [name, await valueOf(name)] as const),
    );
    const asSentToProvider = mapDeep(Object.fromEntries(news), (value) =>
      isUnknown(value) ? UNKNOWN : value,
    );
    return loadProviders()[provider].stableOutputs(olds, asSentToProvider as Properties);
  }

  async function outputFor(name: string, own: pulumi.Output<unknown>): Promise<pulumi.Output<unknown>> {
    const [value, state, code] = await Promise.all([name, "__state", "__provider"].map(valueOf));
    // Pulumi's mocks send only what a test gives them.
    if (code === undefined) return own;
    const isOutput = outputs.includes(name);
    if (state !== undefined && value === undefined && !isOutput) {
      // State in format 1 keeps the inputs here.
      const { inputs: stored = {}, meta } = state as StoredState;
      return known(stored[name], meta.secrets?.some(([input]) => input === name) ?? false);
    }
    const found = state === undefined && isOutput && (await (stable ??= findStableOutputs()))[name];
    if (found) {
      const withUnknowns = mapDeep(found.value, (part) => (part === UNKNOWN ? unknown : part));
      return known(withUnknowns, found.secret || secretOutputs.includes(name));
    }
    return state === undefined && isOutput && value === undefined
      ? own
      : known(value, await pulumi.isSecret(own));
  }

  for (const name of new Set([...inputs, ...outputs]))
    replaceOutput(resource, name, (own) => resource.urn.apply(() => outputFor(name, own)));
}
