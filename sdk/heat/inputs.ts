/** Collects a stack's files once its arguments are known, keeping what is secret in them secret. */
import * as pulumi from "@pulumi/pulumi";
import type { Inputs } from "../../provider/heat/fields";
import { collect, type Collected, SourceError, type Sources } from "./collect";
import { givenDocument, mapTexts } from "./document";

type CollectResult = Partial<Collected> & { __problem?: Inputs["__problem"] };

async function tryCollect(sources: Sources): Promise<CollectResult> {
  try {
    return await collect(sources);
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    return { __problem: { field: error.field, problem: error.problem } };
  }
}

async function secretsIn(input: unknown): Promise<pulumi.Output<unknown>[]> {
  const value: unknown = await input;
  if (pulumi.Output.isInstance(value)) return (await pulumi.isSecret(value)) ? [value] : [];
  if (typeof value !== "object" || value === null) return [];
  return (await Promise.all(Object.values(value).map(secretsIn))).flat();
}

const STRUCTURE = ["heat_template_version", "type", "get_param", "get_attr", "get_resource", "get_file"];

/** Where a whole document is secret, any of its values may be the reason. */
async function valuesOf(document: unknown): Promise<string[]> {
  const values: string[] = [];
  try {
    await mapTexts(givenDocument(document, "").root, (text, path) => {
      if (!path.slice(-2).some((step) => STRUCTURE.includes(String(step)))) values.push(text);
      return text;
    });
  } catch {
    // `collect` reports it.
  }
  return values;
}

/** The provider gets each document as one text, so it could not tell which parts to keep out of messages. */
async function secretsToRedact(documents: unknown[]): Promise<unknown[] | undefined> {
  const found = await Promise.all(
    documents.map(async (given) => {
      const document: unknown = await given;
      const secrets = await secretsIn(document);
      return pulumi.Output.isInstance(document) ? secrets.map((whole) => whole.apply(valuesOf)) : secrets;
    }),
  );
  return found.flat().length > 0 ? found.flat() : undefined;
}

/** The inputs that stand for `sources`, and what to warn of. */
export function collectedInputs(sources: Sources) {
  const { template, templateFile, environment, environmentFiles } = sources;
  if (Object.values(sources).every((source) => source == null)) return { inputs: {} };
  const outcome = pulumi.unsecret(pulumi.output(sources).apply(tryCollect));
  /** Secret only if one of the arguments that it comes from is. */
  const part = <K extends keyof CollectResult>(key: K, ...from: unknown[]) =>
    pulumi.all([outcome, pulumi.output(from)]).apply(([whole]) => whole[key]);
  return {
    warnings: part("warnings"),
    inputs: {
      template: part("template", template, templateFile),
      environment: part("environment", environment, environmentFiles),
      files: part("files", sources.files, templateFile, environmentFiles),
      __problem: part("__problem"),
      __secrets: secretsToRedact([template, environment]),
    },
  };
}
