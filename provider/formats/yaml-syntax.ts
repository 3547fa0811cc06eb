/** Has the `yaml` library parse a text and resolve its aliases. No error quotes the text, which may hold secrets. */
import type * as Yaml from "yaml";
import { yaml } from "../libraries";
import { MAX_FILE_BYTES, normalizeText, NOT_UTF8, tooLarge, tryParseJson } from "./text";
import { indentContinuations } from "./yaml-indent";
import { type ScalarType, typeOfPlainScalar, typeOfTag } from "./yaml-scalar";

/** The library needs hundreds of bytes of memory for each token, and searches all anchors for each alias. */
const MAX_TOKENS = 400_000;
const MAX_ALIASES = 10_000;
export const MAX_DEPTH = 100;
export const TOO_DEEP = `values are nested more than ${MAX_DEPTH} deep, or an alias holds itself.`;

export interface Scalar {
  text: string;
  type: ScalarType;
  isPlain: boolean;
  line: number;
}

/** An alias is the very node of its anchor, so this may be huge when written out, or hold itself. */
export type Node = Scalar | Node[] | Map<Node, Node>;

export interface SyntaxOptions {
  /** Refuses `{word}`, which YAML takes for a map, in a file where it can only be text that lacks its quotes. */
  requireValues?: boolean;
  /** Standard tags to pass over, such as `binary`. */
  ignoredTags?: string[];
}

export class YamlError extends Error {
  /** @param isOverLimit The text may be valid, and is only too much to read. */
  constructor(
    message: string,
    readonly isOverLimit = false,
  ) {
    super(message);
  }
}

export function notYaml(cause: string): string {
  const fix = "If it was pasted or is a template, remove no-break spaces and Markdown, and render any Jinja.";
  return `this is not valid YAML or JSON (${cause}). ${fix}`;
}

/** The library reads it as part of a key or a text, which leaves the YAML valid and changes what it says. */
const NO_BREAK_SPACE_AS_SYNTAX = /^([\w.-]+:|-)?\u00A0/;
const LEFT_OPEN = /sufficiently indented|Missing closing/;
/** PyYAML takes `"a"#b` for a text and a comment, and so does the library after it has complained. */
const HARMLESS = /^Comments must be separated/;

function syntaxProblem({ code, message }: Yaml.YAMLError): string {
  if (code === "RESOURCE_EXHAUSTION") return TOO_DEEP;
  if (code === "MULTIPLE_DOCS") return "a second document starts here. Keep one document in a file.";
  if (code === "TAB_AS_INDENT") return "YAML is indented with spaces, and this line has a tab.";
  if (code === "BAD_DQ_ESCAPE") return "a backslash starts no valid escape. Double it, or use single quotes.";
  if (LEFT_OPEN.test(message)) return "a quote or a bracket is still open here. Close it.";
  // What follows a colon in the library's message is a piece of the text.
  return notYaml(message.replace(/: .*/s, ""));
}

function checkSize(text: string, source: string): void {
  if (text.length > MAX_FILE_BYTES) throw new YamlError(tooLarge(source), true);
  if (text.length < MAX_TOKENS) return;
  const tokens = new (yaml().Lexer)().lex(text);
  for (let count = 0; !tokens.next().done; count++) {
    if (count > MAX_TOKENS)
      throw new YamlError(`${source} is over the limit of ${MAX_TOKENS} YAML tokens.`, true);
  }
}

function parseStrictly(text: string) {
  const lineCounter = new (yaml().LineCounter)();
  const document = yaml().parseDocument(text, {
    schema: "failsafe",
    merge: false,
    resolveKnownTags: false,
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter,
  });
  return {
    text,
    document,
    lineCounter,
    fault: document.errors.find(({ message }) => !HARMLESS.test(message)),
  };
}

function parseLeniently(text: string, source: string) {
  const strict = parseStrictly(text);
  const indented = strict.fault ? indentContinuations(text) : text;
  if (indented !== undefined) return indented === text ? strict : parseStrictly(indented);
  const fix = "Indent their later lines deeper than their keys.";
  throw new YamlError(
    `${source} has too many values in quotes or brackets that are under-indented. ${fix}`,
    true,
  );
}

export function parseNodes(given: string, source: string, options: SyntaxOptions): Node {
  checkSize(given, source);
  const { isAlias, isScalar, Scalar, visit } = yaml();
  const normalized = normalizeText(given);
  const json = typeof tryParseJson(normalized) === "object";
  const { text, document, lineCounter, fault } = parseLeniently(
    json ? normalized.replaceAll("\t", " ") : normalized,
    source,
  );
  const lineAt = (offset = 0) => lineCounter.linePos(offset).line;
  const error = (offset: number | undefined, problem: string, isOverLimit?: boolean) =>
    new YamlError(`${source}, line ${lineAt(offset)}: ${problem}`, isOverLimit);

  if (text.includes("\0")) throw error(text.indexOf("\0"), `this ${NOT_UTF8}`);
  if (fault) throw error(fault.pos[0], syntaxProblem(fault));

  const anchors = new Set<string>();
  let aliases = 0;
  const empty = () => Object.assign(new Scalar(""), { type: Scalar.PLAIN });
  document.contents ??= empty() as Yaml.ParsedNode;
  visit(document, {
    Pair(_key, pair) {
      if (pair.value === null && options.requireValues) {
        throw error((pair.key as Yaml.Node).range?.[0], "put text that starts with { in quotes.");
      }
      pair.value ??= empty();
    },
    Node(_key, node, ancestors) {
      const offset = node.range?.[0];
      if (ancestors.length > 2 * MAX_DEPTH + 1) throw error(offset, TOO_DEEP);
      if ((isAlias(node) || node.anchor) && ++aliases > MAX_ALIASES) {
        throw error(offset, `the file is over the limit of ${MAX_ALIASES} anchors and aliases.`, true);
      }
      if (isAlias(node) && !anchors.has(node.source)) {
        throw error(offset, "this alias has no anchor above it. Put text that starts with * in quotes.");
      }
      if (node.anchor) anchors.add(node.anchor);
      const tag = node.tag?.replace("tag:yaml.org,2002:", "") ?? "!";
      if (!typeOfTag(tag) && !["!", "map", "seq", ...(options.ignoredTags ?? [])].includes(tag)) {
        throw error(offset, "this tag is not supported. Put text that starts with ! in quotes.");
      }
      if (!isScalar(node)) return;
      const [written, isPlain] = [node.source ?? "", node.type === "PLAIN"];
      if (isPlain && NO_BREAK_SPACE_AS_SYNTAX.test(written)) throw error(offset, notYaml("a no-break space"));
      const type = typeOfTag(tag) ?? (isPlain ? typeOfPlainScalar(written, json) : "str");
      node.value = { text: written, type, isPlain, line: lineAt(offset) } satisfies Scalar;
    },
  });
  // This limit of the library's sees neither long texts nor empty maps, so the reader has its own.
  return document.toJS({ mapAsMap: true, maxAliasCount: -1 }) as Node;
}
