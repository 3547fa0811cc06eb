/** Reads YAML or JSON to the values that PyYAML gives. No error quotes the text, which may hold secrets. */
import type * as Yaml from "yaml";
import { MOST_FILE_BYTES, normalizeText, tooLarge } from "./text-file";
import { indentContinuations } from "./yaml-indent";
import { scalarValue, type ScalarType, typeOfWord } from "./yaml-scalar";

/** What a document may grow to once its aliases are expanded. */
const MOST_VALUES = 500_000;
const MOST_CHARACTERS = 4 * MOST_FILE_BYTES;
const MOST_DEPTH = 100;
/** Words, marks and spaces. The library needs hundreds of bytes of memory for each. */
const MOST_TOKENS = 400_000;

const TAGS: Record<string, ScalarType> = {
  null: "null",
  bool: "bool",
  int: "int",
  float: "float",
  str: "str",
  timestamp: "str",
};

export interface YamlFile {
  /** Plain data in which nothing is shared: aliases and merges are expanded. `null` for an empty file. */
  value: unknown;
  /** The line of the key or item at `path`, followed through aliases, or of the nearest one above it. */
  lineOf(path: readonly (string | number)[]): number;
}

export interface YamlOptions {
  /** Refuses a key that one map has twice. Otherwise the later one wins, as in PyYAML. */
  uniqueKeys?: boolean;
  /** Gives a scalar's value in place of `scalarValue`, for a dialect. Keys do not pass through it. */
  scalar?: (word: string, type: ScalarType) => unknown;
  /** Makes a map in place of `Object.fromEntries`, which puts keys that are numbers first. */
  map?(entries: Map<string, unknown>): unknown;
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- importing the SDK must stay cheap
const library = () => require("yaml") as typeof Yaml;

function isJson(text: string): boolean {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

function parseStrictly(text: string) {
  const yaml = library();
  const lines = new yaml.LineCounter();
  const document = yaml.parseDocument(text, {
    version: "1.1",
    schema: "failsafe",
    resolveKnownTags: false,
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter: lines,
  });
  return { document, lines };
}

function parse(text: string) {
  const strict = parseStrictly(text);
  const indented = strict.document.errors.length > 0 ? indentContinuations(text, library()) : undefined;
  return indented === undefined || indented === text ? strict : parseStrictly(indented);
}

class Reader {
  private readonly yaml = library();
  private readonly lines: Yaml.LineCounter;
  private readonly targets = new Map<unknown, unknown>();
  private readonly isJson: boolean;
  private values = 0;
  private characters = 0;
  readonly root: unknown;

  constructor(
    text: string,
    private readonly source: string,
    private readonly options: YamlOptions,
  ) {
    this.isJson = isJson(text);
    const { document, lines } = parse(this.isJson ? text.replaceAll("\t", " ") : text);
    this.lines = lines;
    const [error] = document.errors;
    if (error) throw this.errorAt(error.pos[0], pastingProblem(text, error.pos) ?? syntaxProblem(error));
    this.root = document.contents;
    this.linkAliases(this.root, new Map(), 0);
  }

  valueOf(given: unknown, depth: number): unknown {
    const node = this.follow(given, depth);
    if (this.yaml.isSeq(node)) return node.items.map((item) => this.valueOf(item, depth + 1));
    if (!this.yaml.isMap(node)) return this.scalar(node, this.options.scalar ?? scalarValue);
    const entries = new Map<string, unknown>();
    for (const [key, pair] of this.pairsOf(node, depth))
      entries.set(key, this.valueOf(pair.value, depth + 1));
    return this.options.map ? this.options.map(entries) : Object.fromEntries(entries);
  }

  lineOf(path: readonly (string | number)[]): number {
    let [node, named] = [this.root, this.root];
    for (const step of path) {
      [this.values, this.characters] = [0, 0];
      const parent = this.follow(node, 0);
      const pair = this.yaml.isMap(parent) ? this.pairsOf(parent, 0).get(String(step)) : undefined;
      const item = this.yaml.isSeq(parent) ? parent.items[Number(step)] : undefined;
      if (!pair && !item) break;
      [node, named] = pair ? [pair.value, pair.key] : [item, item];
    }
    return this.lines.linePos(this.offsetOf(named)).line;
  }

  /** In one pass, where the library would search the whole document for each alias. */
  private linkAliases(node: unknown, anchors: Map<string, unknown>, depth: number): void {
    this.checkDepth(node, depth);
    if (this.yaml.isAlias(node)) {
      if (!anchors.has(node.source)) {
        throw this.error(node, "this alias has no anchor above it. Put text that starts with * in quotes.");
      }
      this.targets.set(node, anchors.get(node.source));
    } else if (this.yaml.isNode(node) && node.anchor) anchors.set(node.anchor, node);
    if (!this.yaml.isCollection(node)) return;
    this.taggedType(node);
    for (const item of node.items) {
      const children = this.yaml.isPair(item) ? [item.key, item.value] : [item];
      for (const child of children) this.linkAliases(child, anchors, depth + 1);
    }
  }

  private follow(node: unknown, depth: number): unknown {
    this.checkDepth(node, depth);
    if (++this.values > MOST_VALUES || this.characters > MOST_CHARACTERS) {
      const limits = `${MOST_VALUES} values or ${MOST_CHARACTERS / 1024 / 1024} MiB`;
      throw this.error(node, `with its aliases expanded, the file is over the limit of ${limits}.`);
    }
    return this.targets.get(node) ?? node;
  }

  private checkDepth(node: unknown, depth: number): void {
    if (depth > MOST_DEPTH) throw this.error(node, TOO_DEEP);
  }

  /** A map's own keys win over merged ones, and an earlier merged map over a later. */
  private pairsOf(map: Yaml.YAMLMap, depth: number): Map<string, Yaml.Pair> {
    const isMerge = ({ key }: Yaml.Pair) =>
      this.yaml.isScalar(key) && key.type === "PLAIN" && key.source === "<<";
    const pairs = new Map<string, Yaml.Pair>();
    for (const { key, value } of map.items.filter(isMerge)) {
      const merged = this.follow(value, depth + 1);
      for (const item of this.yaml.isSeq(merged) ? merged.items.toReversed() : [merged]) {
        const other = this.follow(item, depth + 1);
        if (!this.yaml.isMap(other)) throw this.error(key, "<< merges a map, or a list of maps.");
        for (const [name, pair] of this.pairsOf(other, depth + 1)) pairs.set(name, pair);
      }
    }
    const own = new Set<string>();
    for (const pair of map.items) {
      if (isMerge(pair)) continue;
      const key = this.follow(pair.key, depth + 1);
      if (this.yaml.isCollection(key)) {
        const fix = "If this is Jinja, render it first; if it is text, put it in quotes.";
        throw this.error(key, `a key cannot be a map or a list. ${fix}`);
      }
      const name = String(this.scalar(key, keyOf));
      if (this.options.uniqueKeys && own.has(name)) {
        throw this.error(pair.key, `the key "${name}" is in this map twice. Remove or rename one.`);
      }
      own.add(name);
      pairs.set(name, pair);
    }
    return pairs;
  }

  private scalar(node: unknown, convert: (word: string, type: ScalarType) => unknown): unknown {
    if (!this.yaml.isScalar(node)) return convert("", "null");
    const word = node.source ?? "";
    this.characters += word.length;
    if (node.type === "PLAIN" && MISREAD_SPACE.test(word)) throw this.error(node, NO_BREAK_SPACE);
    const type = this.taggedType(node) ?? (node.type === "PLAIN" ? typeOfWord(word, this.isJson) : "str");
    try {
      return convert(word, type);
    } catch {
      throw this.error(node, "this is not a valid number. If it is text, put it in quotes.");
    }
  }

  private taggedType(node: Yaml.Node): ScalarType | undefined {
    const name = node.tag?.replace("tag:yaml.org,2002:", "");
    if (name === undefined || ["!", "map", "seq"].includes(name)) return undefined;
    if (Object.hasOwn(TAGS, name)) return TAGS[name];
    throw this.error(node, "this tag is not supported. Put text that starts with ! in quotes.");
  }

  private offsetOf(node: unknown): number {
    return (this.yaml.isNode(node) && node.range?.[0]) || 0;
  }

  private error(node: unknown, problem: string): Error {
    return this.errorAt(this.offsetOf(node), problem);
  }

  private errorAt(offset: number, problem: string): Error {
    return new Error(`${this.source}, line ${this.lines.linePos(offset).line}: ${problem}`);
  }
}

const TOO_DEEP = `values are nested more than ${MOST_DEPTH} deep, or an alias holds itself.`;

/** A key as Python writes it in JSON. */
function keyOf(word: string, type: ScalarType): unknown {
  const value = scalarValue(word, type);
  return type === "float" && Number.isInteger(value) ? `${value}.0` : value;
}

/** As indentation or after a key or a dash, a no-break space can leave YAML valid and make it say something else. */
const MISREAD_SPACE = /^([\w.-]+:|-)?\u00A0/;
const NO_BREAK_SPACE = "this line has a no-break space. Type a plain space in its place.";

/** What comes along with text from a web page or a chat. */
function pastingProblem(text: string, [start]: [number, number]): string | undefined {
  const [line = ""] = text.slice(text.lastIndexOf("\n", start - 1) + 1).split("\n", 1);
  if (line.startsWith("```")) return "this is a Markdown fence. Remove it, and the one at the end.";
  if (/^\s*\/[/*]/.test(line)) return "neither JSON nor YAML has comments of this kind. Remove it.";
  return line.includes("\u00A0") ? NO_BREAK_SPACE : undefined;
}

function syntaxProblem({ code, message }: Yaml.YAMLError): string {
  if (code === "RESOURCE_EXHAUSTION") return TOO_DEEP;
  if (code === "MULTIPLE_DOCS") return "a second document starts here. Keep one document in a file.";
  if (code === "TAB_AS_INDENT") return "YAML is indented with spaces, and this line has a tab.";
  if (code === "BAD_DQ_ESCAPE") return "a backslash starts no valid escape. Double it, or use single quotes.";
  // What follows a colon in the library's message is a piece of the text.
  return `this is not valid YAML or JSON (${message.replace(/: .*/s, "")}).`;
}

function refuseTooManyTokens(text: string, source: string): void {
  if (text.length < MOST_TOKENS) return;
  const tokens = new (library().Lexer)().lex(text);
  for (let count = 0; !tokens.next().done; count++) {
    if (count > MOST_TOKENS) throw new Error(`${source} is over the limit of ${MOST_TOKENS} YAML tokens.`);
  }
}

/** @param source Names the text in errors, which also give the line. */
export function parseYaml(text: string, source: string, options: YamlOptions = {}): YamlFile {
  if (text.length > MOST_FILE_BYTES) throw tooLarge(source);
  refuseTooManyTokens(text, source);
  const reader = new Reader(normalizeText(text), source, options);
  return { value: reader.valueOf(reader.root, 0), lineOf: (path) => reader.lineOf(path) };
}
