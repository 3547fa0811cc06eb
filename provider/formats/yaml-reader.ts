/** Reads YAML or JSON to the values that PyYAML gives. No error quotes a value, which may be a secret. */
import { hasLostCharacter, MAX_FILE_BYTES, NOT_UTF8 } from "./text";
import { keyName, scalarValue, type ScalarType } from "./yaml-scalar";
import {
  MAX_DEPTH,
  type Node,
  notYaml,
  parseNodes,
  type Scalar,
  type SyntaxOptions,
  TOO_DEEP,
  YamlError,
} from "./yaml-syntax";

export { YamlError };

/** What aliases may grow a document to. */
const MAX_VALUES = 500_000;
const MAX_CHARACTERS = 4 * MAX_FILE_BYTES;

type Path = readonly (string | number)[];

export interface YamlFile {
  /** Plain data in which nothing is shared. `null` for an empty file. */
  value: unknown;
  /** The line of the key or item at `path`, followed through aliases, or of the nearest one above it. */
  lineOf(path: Path): number;
}

type Convert = (text: string, type: ScalarType) => unknown;

export interface YamlOptions extends SyntaxOptions {
  /** Gives a scalar's value in place of `scalarValue`, for a dialect. */
  scalar?: Convert;
  /** Gives a key's name in place of `keyName`. */
  key?: Convert;
  /** Gives a `Map` for each map. An object would put keys that are numbers first. */
  ordered?: boolean;
  /** Refuses a key that one map has twice. Otherwise the later one wins, as in PyYAML. */
  uniqueKeys?: boolean;
}

const isScalar = (node: Node): node is Scalar => "text" in node;
const isMergeKey = (key: Node) => isScalar(key) && key.isPlain && key.text === "<<";

function firstLine(node: Node, depth = 0): number | undefined {
  if (isScalar(node)) return node.line;
  const [first] = Array.isArray(node) ? node : node.keys();
  return first && depth < MAX_DEPTH ? firstLine(first, depth + 1) : undefined;
}

class Reader {
  private values = 0;
  private characters = 0;
  private line = 1;

  constructor(
    private readonly source: string,
    private readonly options: YamlOptions,
  ) {}

  valueOf(node: Node, path: Path): unknown {
    this.count(node, path.length);
    if (isScalar(node)) return this.convert(node, path, this.options.scalar ?? scalarValue);
    if (Array.isArray(node)) return node.map((item, index) => this.valueOf(item, [...path, index]));
    const entries = [...this.pairsOf(node, path)].map(
      ([name, [, value]]) => [name, this.valueOf(value, [...path, name])] as const,
    );
    return this.options.ordered ? new Map(entries) : Object.fromEntries(entries);
  }

  lineOf(root: Node, path: Path): number {
    let [named, node] = [root, root];
    for (const step of path) {
      const item = Array.isArray(node) ? node[Number(step)] : undefined;
      const pair = node instanceof Map ? this.pairsOf(node, []).get(String(step)) : undefined;
      if (pair) [named, node] = pair;
      else if (item) [named, node] = [firstLine(item) ? item : named, item];
      else break;
    }
    return firstLine(named) ?? 1;
  }

  /** Merged keys come first, as in PyYAML. The library's own merge has another order, which would swap a VM's NICs. */
  private pairsOf(map: Map<Node, Node>, path: Path, depth = path.length): Map<string, [Node, Node]> {
    const pairs = new Map<string, [Node, Node]>();
    for (const [key, value] of [...map].filter(([key]) => isMergeKey(key))) {
      for (const merged of Array.isArray(value) ? value.toReversed() : [value]) {
        this.count(key, depth);
        if (!(merged instanceof Map)) throw this.error("<< merges a map, or a list of maps.");
        for (const [name, pair] of this.pairsOf(merged, path, depth + 1)) pairs.set(name, pair);
      }
    }
    const own = new Set<string>();
    for (const [key, value] of [...map].filter(([key]) => !isMergeKey(key))) {
      this.count(key, depth);
      if (!isScalar(key)) throw this.error(notYaml("a key is a map or a list"));
      const name = String(this.convert(key, path, this.options.key ?? keyName));
      if (this.options.uniqueKeys && own.has(name)) {
        throw this.error(`the key "${name}" is in this map twice. Remove or rename one.`);
      }
      own.add(name);
      pairs.set(name, [key, value]);
    }
    return pairs;
  }

  private count(node: Node, depth: number): void {
    this.line = firstLine(node) ?? this.line;
    if (depth > MAX_DEPTH) throw this.error(TOO_DEEP);
    this.characters += isScalar(node) ? node.text.length : 0;
    if (++this.values > MAX_VALUES || this.characters > MAX_CHARACTERS) {
      const limits = `${MAX_VALUES} values or ${MAX_CHARACTERS / 1024 / 1024} MiB`;
      throw this.error(`with its aliases expanded, the file is over the limit of ${limits}.`, true);
    }
  }

  private convert({ text, type }: Scalar, path: Path, convert: Convert): unknown {
    if (hasLostCharacter(text)) throw this.error(`${path.join(".") || "this"} ${NOT_UTF8}`);
    try {
      return convert(text, type);
    } catch {
      throw this.error("this is not a valid number. If it is text, put it in quotes.");
    }
  }

  private error(problem: string, isOverLimit?: boolean): YamlError {
    return new YamlError(`${this.source}, line ${this.line}: ${problem}`, isOverLimit);
  }
}

/** @param source Names the text in errors, which also give the line. */
export function parseYaml(text: string, source: string, options: YamlOptions = {}): YamlFile {
  const root = parseNodes(text, source, options);
  return {
    value: new Reader(source, options).valueOf(root, []),
    lineOf: (path) => new Reader(source, options).lineOf(root, path),
  };
}
