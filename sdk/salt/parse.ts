/** Reads YAML in Salt's dialect, and refuses what only Salt can render. */
import { RunError } from "@pulumi/pulumi";
import { parseYaml, type YamlFile } from "../../provider/formats/yaml-reader";
import { type ScalarType, scalarValue } from "../../provider/formats/yaml-scalar";
import { readText } from "../files/text-file";
import { HOW_TO_RENDER } from "./references";
import { SaltFileError, type Scalar, type Tree } from "./tree";

type Parsed = Pick<Scalar, "value" | "text"> | Parsed[] | Map<string, Parsed>;

/** In a YAML comment an expression comes to nothing, but a statement still takes effect. */
const JINJA = /\{%[^]*?%\}|\{#[^]*?#\}|^(?![ \t]*#).*\{\{[^]*?\}\}/m;
const JSON_START = /^\s*\{\s*"/;

function refuseUnrendered(file: string, text: string): void {
  const renderers = /^#!(.*)/.exec(text)?.[1]?.split("|") ?? ["jinja"];
  const names = renderers.map((renderer) => renderer.trim().split(" ")[0] ?? "");
  const other = names.find((name) => !["jinja", "yaml", "json"].includes(name));
  if (other !== undefined) {
    throw new SaltFileError(
      { file, line: () => 1 },
      `this needs Salt's ${other} renderer, so ${HOW_TO_RENDER}.`,
    );
  }
  // JSON is what Salt has rendered, so any Jinja in it is meant for cloud-init.
  const jinja = names.includes("jinja") && !JSON_START.test(text) ? JINJA.exec(text) : null;
  if (!jinja) return;
  const line = () => text.slice(0, jinja.index).split("\n").length;
  throw new SaltFileError({ file, line }, `this is Jinja, so ${HOW_TO_RENDER}.`);
}

function saltScalar(text: string, type: ScalarType): Parsed {
  // Salt has no octal numbers. YAML takes a MAC address of decimal digits for a number in base 60.
  if (type === "int" && /^0\d+$/.test(text)) return { text, value: Number(text) };
  if (type === "int" && /^\d\d(:\d\d){5}$/.test(text)) return { text, value: text };
  return { text, value: scalarValue(text, type) };
}

function withLines(parsed: Parsed, path: string[], file: string, yaml: YamlFile): Tree {
  const origin = { file, line: () => yaml.lineOf(path) };
  const child = (key: string, value: Parsed) => withLines(value, [...path, key], file, yaml);
  if (Array.isArray(parsed)) {
    return { ...origin, kind: "list", items: parsed.map((item, index) => child(String(index), item)) };
  }
  if (!(parsed instanceof Map)) return { ...origin, kind: "scalar", ...parsed };
  return {
    ...origin,
    kind: "map",
    entries: new Map([...parsed].map(([key, value]) => [key, child(key, value)])),
  };
}

export function parseSaltFile(file: string): Tree {
  try {
    const text = readText(file);
    refuseUnrendered(file, text);
    const yaml = parseYaml(text, file, { scalar: saltScalar, ordered: true, uniqueKeys: true });
    return withLines(yaml.value as Parsed, [], file, yaml);
  } catch (error) {
    // Pulumi prints this kind of error without a stack trace, which would say nothing about the file.
    throw new RunError((error as Error).message);
  }
}
