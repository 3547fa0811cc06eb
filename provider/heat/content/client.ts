/**
 * The `openstack` client does not send quite what a template says. It strips the file's end, and with it the end of a
 * last block scalar, and it turns a template that `get_file` reads into JSON. Where Heat has the client's form, that
 * stands for the program's: sending ours would change a value such as `user_data`, and replace a server.
 */
import { isDeepStrictEqual } from "node:util";
import { parseYaml } from "../../formats/yaml-reader";
import { childrenOf, isRecord, type Path, valueAt } from "../../lifecycle/paths";
import type { StoredContent } from "../api";
import type { Content } from "../fields";
import { templateIn, VERSION_KEYS } from "./files";
import { type Json, parseJson } from "./json";

/** The texts that end in white space and may have ended the file. A merge key can move one up its map. */
function strippableTexts(value: unknown, path: Path = []): [Path, string][] {
  const children = childrenOf(value);
  const last = children.at(-1);
  const texts = children.flatMap(([key, child]): [Path, string][] =>
    typeof child === "string" && child !== child.trimEnd() ? [[[...path, key], child]] : [],
  );
  return last ? [...texts, ...strippableTexts(last[1], [...path, last[0]])] : [];
}

/** @param earlier Templates that the program gave before. A text that it had stripped itself is being changed. */
function stripped(json: string, stored: Json[], earlier: Json[]): string {
  const found = strippableTexts(parseJson(json)).findLast(([path, text]) => {
    const isStripped = (template: Json) => valueAt(template, path) === text.trimEnd();
    return stored.some(isStripped) && !earlier.some(isStripped);
  });
  if (!found) return json;
  // The JSON is edited as text, which keeps each number as it was written.
  const token = JSON.stringify(found[1]);
  const start = json.lastIndexOf(token);
  if (start < 0) return json;
  return json.slice(0, start) + JSON.stringify(found[1].trimEnd()) + json.slice(start + token.length);
}

function yamlTemplateAsJson(text: string): string | undefined {
  if (!VERSION_KEYS.some((key) => text.includes(key))) return undefined;
  try {
    return JSON.stringify(parseYaml(text, "").value);
  } catch {
    return undefined;
  }
}

const templatesIn = (files: Content["files"] = {}): Json[] =>
  Object.values(files).map((text) => templateIn(text) ?? {});

export const mayHaveClientForm = ({ template, files = {} }: Content): boolean =>
  Object.keys(files).length > 0 || strippableTexts(parseJson(template)).length > 0;

/** The program's template and files, each in the client's form if that is what Heat has. */
export function inClientForm(content: Content, stored: StoredContent, earlier: Content = {}): Content {
  const storedTexts = new Set(Object.values(stored.files));
  const storedTemplates = new Map([...storedTexts].map((text) => [text, templateIn(text) ?? {}]));
  const earlierTemplates = templatesIn(earlier.files);

  function file(text: string): string {
    if (storedTexts.has(text)) return text;
    const json = templateIn(text) ? text : yamlTemplateAsJson(text);
    if (json === undefined) return text;
    const sent = stripped(json, [...storedTemplates.values()], earlierTemplates);
    if (json === text && sent !== text) return sent;
    const wanted = templateIn(sent);
    const same = json !== text && [...storedTemplates].find(([, one]) => isDeepStrictEqual(one, wanted));
    return same ? same[0] : text;
  }

  const { template, files } = content;
  return {
    template: template && stripped(template, [stored.template], [parseJson(earlier.template)]),
    files: files && Object.fromEntries(Object.entries(files).map(([name, text]) => [name, file(text)])),
  };
}

/** The client resolves a registry's `base_url`, and then sends it along as if it were a resource type. */
export function withoutBaseUrls(registry: Json): Json {
  const entries = Object.entries(registry).filter(([name]) => name !== "base_url");
  return Object.fromEntries(
    entries.map(([name, value]) => [name, isRecord(value) ? withoutBaseUrls(value) : value]),
  );
}
