/** Turns a stack's template arguments into all that Heat needs, so that the provider reads no file. */
import { decodeText, encodingProblem } from "../../provider/formats/text";
import { isMap } from "../core/inputs";
import { type Document, givenDocument, parseDocument, toJson } from "./document";
import { checkEnvironment, mergeEnvironments } from "./environments";
import { requireTemplate, FileCollector } from "./file-collector";
import { describe, fetchBytes, locate, programLocation } from "./file-urls";

/** As the program gave them, so of any type. */
export interface Sources {
  template?: unknown;
  templateFile?: unknown;
  environment?: unknown;
  environmentFiles?: unknown;
  files?: unknown;
}

export interface Collected {
  /** JSON. */
  template?: string;
  /** JSON: every environment, merged. */
  environment?: string;
  files?: Record<string, string>;
  warnings: string[];
}

/** An error in one of the arguments, or in a file that it leads to. */
export class SourceError extends Error {
  constructor(
    readonly field: string,
    readonly problem: string,
  ) {
    super(`${field}: ${problem}`);
  }
}

/** Names `field` in any error that `work` throws. */
async function forField<T>(field: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new SourceError(field, (error as Error).message);
  }
}

interface SourceDocument {
  field: string;
  document: Document;
  location: URL;
}

type Check = (document: Document, source: string) => Document;

function openFile(field: string, reference: unknown, check: Check): Promise<SourceDocument> {
  return forField(field, async () => {
    if (typeof reference !== "string" || reference === "") throw new Error("must be a path or a URL.");
    const location = locate(reference, programLocation());
    const source = describe(location);
    const document = parseDocument(decodeText(await fetchBytes(location)), source);
    return { field, location, document: check(document, source) };
  });
}

function openGiven(field: string, given: unknown, fileField: string, check: Check): Promise<SourceDocument> {
  return forField(field, () => {
    if (typeof given !== "string" && !isMap(given)) throw new Error("must be text or an object.");
    if (typeof given === "string" && /^\S+\.(ya?ml|json|template|env)$/.test(given)) {
      throw new Error(`this looks like a file's name. Give it as ${fileField}.`);
    }
    const source = typeof given === "string" ? "the text" : "the object";
    return { field, location: programLocation(), document: check(givenDocument(given, source), source) };
  });
}

async function openTemplate({ template, templateFile }: Sources): Promise<SourceDocument | undefined> {
  if (template != null && templateFile != null) {
    throw new SourceError("template", "cannot be given together with templateFile. Remove one of them.");
  }
  if (templateFile != null) return openFile("templateFile", templateFile, requireTemplate);
  return template == null ? undefined : openGiven("template", template, "templateFile", requireTemplate);
}

async function openEnvironments({ environment, environmentFiles }: Sources): Promise<SourceDocument[]> {
  const paths = environmentFiles ?? [];
  if (!Array.isArray(paths)) throw new SourceError("environmentFiles", "must be a list of paths or URLs.");
  const opened = [];
  for (const [index, path] of paths.entries()) {
    opened.push(await openFile(`environmentFiles[${index}]`, path, checkEnvironment));
  }
  if (environment == null) return opened;
  return [...opened, await openGiven("environment", environment, "environmentFiles", checkEnvironment)];
}

function givenFiles(files: unknown): Map<string, string> {
  if (!isMap(files)) throw new SourceError("files", "must be a map from each file's name to its text.");
  const entries = Object.entries(files).filter(([, text]) => text !== undefined);
  for (const [name, text] of entries) {
    const problem = typeof text === "string" ? encodingProblem(text) : "must be text.";
    if (problem) throw new SourceError(`files[${JSON.stringify(name)}]`, problem);
  }
  return new Map(entries as [string, string][]);
}

/** Rejects with a `SourceError`. */
export async function collect(sources: Sources): Promise<Collected> {
  const root = await openTemplate(sources);
  const collector = new FileCollector(givenFiles(sources.files ?? {}), root?.location ?? programLocation());
  const originOf = ({ location }: SourceDocument) => ({ location, anchor: location, depth: 0 });
  const template =
    root && (await forField(root.field, () => collector.template(root.document, originOf(root))));

  const environments: Document[] = [];
  for (const opened of await openEnvironments(sources)) {
    const { field, document } = opened;
    const registry = await forField(field, () => collector.registry(document, originOf(opened)));
    const linked = registry.size > 0 ? new Map(document.root).set("resource_registry", registry) : undefined;
    environments.push({ ...document, root: linked ?? document.root });
  }
  const warnings: string[] = [];
  const templates = root ? [...collector.templates, root.document.root] : [];
  const environment = await forField("environmentFiles", () =>
    mergeEnvironments(environments, templates, (warning) => warnings.push(warning)),
  );

  const { files } = collector;
  return {
    template: template === undefined ? undefined : toJson(template),
    environment: environments.length > 0 ? toJson(environment) : undefined,
    files: Object.keys(files).length > 0 ? files : undefined,
    warnings,
  };
}
