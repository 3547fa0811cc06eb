/** Writes the program. All that comes from a service goes into it as a string literal, and nowhere else. */
import { format } from "prettier";
import type { Values } from "../../provider/lifecycle/fields";
import { childrenOf, formatPath, isRecord, type Path } from "../../provider/lifecycle/paths";
import { INVISIBLE, withEscapes } from "../terminal";
import { type Kind, Reference, Secret } from "./kind";
import { UniqueNames } from "./names";

export interface Resource {
  kind: Kind;
  id: string;
  name: string;
  logicalName: string;
  inputs: Values;
}

export interface ConfigEntry {
  key: string;
  /** The resource and input that take it. */
  usedBy: string;
  value: string;
}

const HEADER = `// Once \`pulumi up\` has imported these, remove each \`import\` option. What they leave out stays as it is.
// Before you let a change replace one, add what cannot be read back, such as an image's source or user data.`;

function stringLiteral(text: string): string {
  if (!text.includes("\n") || text.search(INVISIBLE) >= 0) return withEscapes(JSON.stringify(text));
  return `\`${text.replace(/[\\`]|\$(?=\{)/g, "\\$&")}\``;
}

function propertyName(key: string): string {
  const literal = withEscapes(JSON.stringify(key));
  // Written plainly, it would set the object's prototype.
  return key === "__proto__" ? `[${literal}]` : literal;
}

/** In camel case, of the ASCII letters and digits in `parts`. */
function identifier(...parts: Path): string {
  const words = parts.flatMap((part) => String(part).match(/[A-Za-z\d]+/g) ?? []);
  const joined = words
    .map((word) => (word === word.toUpperCase() ? word.toLowerCase() : word))
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join("");
  return (joined.charAt(0).toLowerCase() + joined.slice(1)).replace(/^\d/, "_$&");
}

class ProgramWriter {
  readonly config: ConfigEntry[] = [];
  readonly variables = new Map<Resource, string>();
  private readonly variableNames = new UniqueNames("");
  private readonly configKeys = new UniqueNames("");

  constructor(private readonly resources: Resource[]) {}

  expression(value: unknown, resource: Resource, path: Path): string {
    if (value instanceof Secret) return this.secret(value.value, resource, path);
    if (value instanceof Reference) return this.reference(value);
    if (typeof value === "string") return stringLiteral(value);
    const children = childrenOf(value)
      .filter(([, child]) => child !== undefined)
      .map(([key, child]) => [key, this.expression(child, resource, [...path, key])] as const);
    if (Array.isArray(value)) return `[${children.map(([, code]) => code).join(", ")}]`;
    if (!isRecord(value)) return JSON.stringify(value);
    return `{${children.map(([key, code]) => `${propertyName(String(key))}: ${code}`).join(", ")}}`;
  }

  private reference({ value, kind, target, output }: Reference): string {
    const other = this.resources.find((one) => one.kind.name === kind && [one.id, one.name].includes(target));
    if (!other) return stringLiteral(value);
    if (!this.variables.has(other)) {
      // With its kind at the end, it is no keyword.
      const stem = other.logicalName.replace(new RegExp(`([_.-]?${kind}|\\.(qcow2|img|raw))$`, "i"), "");
      this.variables.set(other, this.variableNames.take(identifier(stem, kind)));
    }
    return `${this.variables.get(other)}.${output}`;
  }

  private secret(value: unknown, { kind, logicalName }: Resource, path: Path): string {
    const key = this.configKeys.take(identifier(logicalName, ...path.slice(path[0] === "vnc" ? 0 : -1)));
    const isText = typeof value === "string";
    const usedBy = `${formatPath(path)} of the ${kind.definition.noun} ${logicalName}${isText ? "" : ", as JSON"}`;
    this.config.push({ key, usedBy, value: isText ? value : JSON.stringify(value) });
    return `config.${isText ? "requireSecret" : "requireSecretObject"}("${key}")`;
  }
}

/** @param resources Each comes after those that it refers to. */
export async function writeProgram(resources: Resource[], settings: Values) {
  const writer = new ProgramWriter(resources);
  const calls = resources.map((resource) => {
    const { kind, id, logicalName, inputs } = resource;
    const args = [...Object.keys(settings), writer.expression(inputs, resource, []).slice(1, -1)].join(", ");
    return `new ${kind.className}(${stringLiteral(logicalName)}, {\n${args}}, { import: ${stringLiteral(id)} });`;
  });
  const statements = resources.map((resource, index) => {
    const variable = writer.variables.get(resource);
    return `${variable ? `const ${variable} = ` : ""}${calls[index]}`;
  });
  const classes = [...new Set(resources.map(({ kind }) => kind.className))].sort();
  const hasConfig = writer.config.length > 0;
  const imports = [
    ...(hasConfig ? ['import * as pulumi from "@pulumi/pulumi";'] : []),
    `import { ${classes.join(", ")} } from "pulumi-private-cloud";`,
  ];
  const constants = [
    ...(hasConfig ? ["const config = new pulumi.Config();"] : []),
    ...Object.entries(settings).map(([name, value]) => `const ${name} = ${stringLiteral(String(value))};`),
  ];
  const source = [[HEADER, ...imports].join("\n"), constants.join("\n"), ...statements].join("\n\n");
  const text = await format(source, {
    parser: "babel-ts",
    printWidth: 100,
    embeddedLanguageFormatting: "off",
  });
  return { text, config: writer.config };
}
