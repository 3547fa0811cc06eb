/**
 * Follows the references in templates and environments, as the `openstack` client does. Where the client names
 * a file by its absolute URL, this names it relative to the first file of its tree, so that a checkout can move.
 */
import { isUtf8 } from "node:buffer";
import { decodeText } from "../../provider/formats/text";
import { YamlError } from "../../provider/formats/yaml-reader";
import {
  type Document,
  isMapping,
  isTemplate,
  type Mapping,
  mappingAt,
  mapTexts,
  mayBeTemplate,
  parseDocument,
  type Path,
  toJson,
  type Value,
} from "./document";
import { describe, fetchBytes, isRelative, locate, publicUrl, relativeName } from "./file-urls";

const MAX_FILES = 2000;
const MAX_NESTING = 32;
const MAX_TOTAL_BYTES = 16 * 1024 * 1024;

export interface Origin {
  location: URL;
  /** The file that names are relative to. There is none below an absolute reference. */
  anchor?: URL;
  depth: number;
}

type Use = "text" | "template";

/** It already says which file asked for what, so the files above leave it as it is. */
class BrokenReference extends Error {}

export function useAt(path: Path, reference: string): Use | undefined {
  if (path.at(-1) === "get_file") return "text";
  const inChain = path.at(-3) === "properties" && path.at(-2) === "resources";
  return (path.at(-1) === "type" || inChain) && /\.(yaml|template)$/.test(reference) ? "template" : undefined;
}

/** JSON carries only text, so anything else goes as the client sends it: in lines of base64. */
function verbatim(bytes: Buffer): string {
  return isUtf8(bytes) ? bytes.toString() : bytes.toString("base64").replace(/.{1,76}/g, "$&\n");
}

export function requireTemplate(document: Document, source: string): Document {
  if (isTemplate(document)) return document;
  throw new Error(`${source} is not a Heat template: it has no heat_template_version.`);
}

/** `OS::Heat::Stack` takes its template from `get_file`, and that template may have files of its own. */
function templateIn(bytes: Buffer, source: string): Document | undefined {
  const text = decodeText(bytes);
  try {
    return mayBeTemplate(text) ? requireTemplate(parseDocument(text, source), source) : undefined;
  } catch (error) {
    // Heat would read it as a template, and miss the files that were not collected.
    const isTemplateToHeat =
      error instanceof YamlError && error.isOverLimit && /^heat_template_version:/m.test(text);
    if (isTemplateToHeat) throw error;
    return undefined;
  }
}

export class FileCollector {
  /** Every template met so far, children first. */
  readonly templates: Mapping[] = [];
  private readonly contents = new Map<string, string>();
  private readonly names = new Map<string, string>();
  private readonly taken: Set<string>;
  private readonly visited = new Set<string>();
  private totalBytes = 0;

  /**
   * @param given The program's own files, which stand in for those of the same name.
   * @param root Where the stack's template is.
   */
  constructor(
    private readonly given: ReadonlyMap<string, string>,
    private readonly root: URL,
  ) {
    this.taken = new Set(given.keys());
  }

  get files(): Record<string, string> {
    return Object.fromEntries([...this.given, ...this.contents]);
  }

  /** The template with each reference replaced by the name that its file has in `files`. */
  async template(document: Document, origin: Origin): Promise<Value> {
    const linked = await mapTexts(document.root, (text, path) => {
      const use = useAt(path, text);
      return use ? this.follow(text, use, origin, () => document.at(path)) : text;
    });
    this.templates.push(document.root);
    return linked;
  }

  /** As `template`, for an environment's `resource_registry`. `base_url` has then done its work. */
  async registry(document: Document, origin: Origin, path = ["resource_registry"]): Promise<Mapping> {
    const level = path.reduce(mappingAt, document.root);
    const base = level.get("base_url");
    const here = typeof base === "string" ? rebased(origin, base) : origin;
    const linked: Mapping = new Map();
    for (const [key, value] of level) {
      if (key === "base_url") continue;
      const at = () => document.at([...path, key]);
      if (isMapping(value)) linked.set(key, await this.registry(document, here, [...path, key]));
      else linked.set(key, namesFile(key, value) ? await this.follow(value, "template", here, at) : value);
    }
    return linked;
  }

  private async follow(reference: string, use: Use, from: Origin, at: () => string): Promise<string> {
    try {
      const { name, origin } = this.identify(reference, from);
      if (this.visited.has(`${use} ${name}`) || this.visited.has(`template ${name}`)) return name;
      this.visited.add(`${use} ${name}`);
      this.contents.set(name, await this.load(name, use, origin));
      return name;
    } catch (error) {
      if (error instanceof BrokenReference) throw error;
      throw new BrokenReference(`${at()} asks for a file, but ${(error as Error).message}`, { cause: error });
    }
  }

  private identify(reference: string, from: Origin): { name: string; origin: Origin } {
    const depth = from.depth + 1;
    const givenFile = (name: string) => {
      const location = isRelative(name) ? locate(name, this.root) : this.root;
      return { name, origin: { location, anchor: this.root, depth } };
    };
    if (this.given.has(reference) && !isRelative(reference)) return givenFile(reference);
    const location = locate(reference, from.location);
    const anchor = isRelative(reference) ? from.anchor : undefined;
    const plain = anchor ? relativeName(location, anchor) : publicUrl(location);
    const given = [plain, reference].find((name) => this.given.has(name));
    if (given !== undefined) return givenFile(given);

    let name = this.names.get(location.href);
    if (name === undefined) {
      // Two trees can each have a `server.yaml`.
      name = plain;
      for (let copy = 2; this.taken.has(name); copy++) name = `${copy}/${plain}`;
      this.names.set(location.href, name);
      this.taken.add(name);
    }
    return { name, origin: { location, anchor, depth } };
  }

  private async load(name: string, use: Use, origin: Origin): Promise<string> {
    if (origin.depth > MAX_NESTING)
      throw new Error(`files are nested over the limit of ${MAX_NESTING} deep.`);
    if (this.taken.size > MAX_FILES) throw new Error(`the stack is over the limit of ${MAX_FILES} files.`);
    const given = this.given.get(name);
    const source = given === undefined ? describe(origin.location) : `files[${JSON.stringify(name)}]`;
    const bytes = given === undefined ? await fetchBytes(origin.location) : Buffer.from(given);
    this.count(bytes.length);

    const document =
      use === "template"
        ? requireTemplate(parseDocument(decodeText(bytes), source), source)
        : templateIn(bytes, source);
    if (!document) return verbatim(bytes);
    const written = toJson(document.root);
    this.count(Math.max(written.length - bytes.length, 0));
    const linked = toJson(await this.template(document, origin));
    return use === "text" && linked === written && isUtf8(bytes) ? verbatim(bytes) : linked;
  }

  private count(bytes: number): void {
    this.totalBytes += bytes;
    if (this.totalBytes <= MAX_TOTAL_BYTES) return;
    throw new Error(`the stack's files are over the limit of ${MAX_TOTAL_BYTES / 1024 / 1024} MiB in all.`);
  }
}

export function namesFile(key: string, value: unknown): value is string {
  if (typeof value !== "string" || ["hooks", "restricted_actions"].includes(key)) return false;
  // Two colons make a resource type, unless they are in a URL's IPv6 address.
  return !value.includes("::") || value.includes("://");
}

function rebased(origin: Origin, base: string): Origin {
  const location = locate(base.replace(/\/?$/, "/environment"), origin.location);
  return { ...origin, location, anchor: isRelative(base) ? origin.anchor : undefined };
}
