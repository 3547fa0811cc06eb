/** A template or an environment, kept so that writing it as JSON changes nothing that Heat would see. */
import { parseYaml } from "../../provider/formats/yaml-reader";
import { integerOf, scalarValue, type ScalarType } from "../../provider/formats/yaml-scalar";

/** A number as JSON text. JavaScript would turn `1.0` into `1`, and round a long integer. */
export class JsonNumber {
  constructor(readonly text: string) {}
}

export type Value = string | boolean | null | JsonNumber | Value[] | Mapping;
/** Not an object, which would reorder keys that are numbers. */
export type Mapping = Map<string, Value>;
export type Path = readonly (string | number)[];

export interface Document {
  root: Mapping;
  /** Names a position for an error, with its line where there is one. */
  at(path: Path): string;
}

const VERSION_KEYS = ["heat_template_version", "HeatTemplateFormatVersion", "AWSTemplateFormatVersion"];

export const isMapping = (value: unknown): value is Mapping => value instanceof Map;

export function mappingAt(parent: Mapping, key: string): Mapping {
  const child = parent.get(key);
  return isMapping(child) ? child : new Map<string, Value>();
}

function scalar(text: string, type: ScalarType): Value {
  if (type === "int") return new JsonNumber(String(integerOf(text)));
  const value = scalarValue(text, type);
  if (typeof value !== "number") return value;
  if (!Number.isFinite(value)) throw new RangeError("JSON cannot hold it");
  return new JsonNumber(String(value).replace(/^-?\d+$/, "$&.0"));
}

/** A program that makes many stacks from the same files parses each once. Nothing alters a document. */
const parsed = new Map<string, Document>();

export function parseDocument(text: string, source: string): Document {
  const key = `${source}\0${text}`;
  const known = parsed.get(key);
  if (known) return known;
  const file = parseYaml(text, source, { scalar, ordered: true });
  const root = file.value ?? new Map();
  if (!isMapping(root)) throw new Error(`${source} does not hold a YAML or JSON map.`);
  const document: Document = { root, at: (path) => `${source}, line ${file.lineOf(path)}` };
  parsed.set(key, document);
  return document;
}

/** Text is YAML or JSON, and anything else is the document itself. */
export function givenDocument(given: unknown, source: string): Document {
  if (typeof given === "string") return parseDocument(given, source);
  const { root } = parseDocument(JSON.stringify(given), source);
  return { root, at: (path) => `${source} at ${path.join(".")}` };
}

export const isTemplate = ({ root }: Document): boolean => VERSION_KEYS.some((key) => root.has(key));

/** Whether text is worth parsing to see if it is a template. */
export const mayBeTemplate = (text: string): boolean => VERSION_KEYS.some((key) => text.includes(key));

export function toJson(value: Value): string {
  if (value instanceof JsonNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (!isMapping(value)) return JSON.stringify(value);
  return `{${[...value].map(([key, child]) => `${JSON.stringify(key)}:${toJson(child)}`).join(",")}}`;
}

/** A copy in which `change` has been offered each text, in the document's order. */
export async function mapTexts(
  value: Value,
  change: (text: string, path: Path) => string | Promise<string>,
  path: Path = [],
): Promise<Value> {
  if (typeof value === "string") return change(value, path);
  if (Array.isArray(value)) {
    const items = [];
    for (const [index, item] of value.entries()) items.push(await mapTexts(item, change, [...path, index]));
    return items;
  }
  if (!isMapping(value)) return value;
  const entries: Mapping = new Map();
  for (const [key, child] of value) entries.set(key, await mapTexts(child, change, [...path, key]));
  return entries;
}
