/** The tables of inputs and outputs on each resource's page, made from the doc comments and the definitions. */
import ts from "typescript";
import providers from "../../provider";
import type { Effect } from "../../provider/lifecycle/definition";
import { ruleOf } from "../../provider/lifecycle/fields";
import type { Provider } from "../../provider/lifecycle/provider";
import { type Field, fieldsOf } from "./fields";
import { ENTRY_POINTS, exportsOf } from "./source";

const EFFECTS: Record<Effect, string> = {
  state: "state only",
  route: "state only",
  move: "replaces",
  update: "updates",
  replace: "replaces",
};

const BLOCK = /(<!-- generated: (inputs|outputs) of (\w+) -->\n)[^]*?(<!-- end -->)/g;

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return `\n<!-- prettier-ignore -->\n${[header, header.map(() => "---"), ...rows].map(line).join("\n")}\n\n`;
}

function documented(className: string, fields: Field[]): Field[] {
  const bare = fields.filter(({ text, default: fallback }) => !text && !fallback).map(({ path }) => path);
  if (bare.length > 0) throw new Error(`${className} has no doc comment on: ${bare.join(", ")}`);
  return fields;
}

function inputTable(checker: ts.TypeChecker, symbol: ts.Symbol): string {
  const args = checker.getTypeOfSymbol(symbol).getConstructSignatures()[0]?.parameters[1];
  if (!args) throw new Error(`${symbol.name} takes no arguments.`);
  const exported = symbol.name.charAt(0).toLowerCase() + symbol.name.slice(1);
  const definition = (providers as Record<string, Provider | undefined>)[exported]?.definition;
  const fields = documented(
    symbol.name,
    fieldsOf(checker, checker.getNonNullableType(checker.getTypeOfSymbol(args))),
  );
  // The cloud's settings have a page of their own, and so do those of a cluster's VMs.
  const shown = fields.filter(({ path }) => !/^(cloud|defaults|nodes\.\*)\.(?!host$|size$)/.test(path));
  const rows = shown.map(({ path, type, required, text, default: fallback }) => {
    const effect = definition && path in definition.fields ? EFFECTS[ruleOf(definition, path).effect] : "";
    return [
      `\`${path}\``,
      `\`${type}\``,
      required ? "required" : (fallback ?? ""),
      ...(definition ? [effect] : []),
      text,
    ];
  });
  return table(["Input", "Type", "Default", ...(definition ? ["A change"] : []), "Meaning"], rows);
}

function outputTable(checker: ts.TypeChecker, symbol: ts.Symbol): string {
  const fields = documented(symbol.name, fieldsOf(checker, checker.getDeclaredTypeOfSymbol(symbol)));
  return table(
    ["Output", "Type", "Meaning"],
    fields.map(({ path, type, text }) => [`\`${path}\``, `\`${type}\``, text]),
  );
}

/** The page with each `<!-- generated: inputs of CLASS -->` … `<!-- end -->` block written anew. */
export function withTables(program: ts.Program, page: string): string {
  const symbols = Object.values(ENTRY_POINTS).flatMap((entry) => exportsOf(program, entry));
  return page.replace(BLOCK, (_, start: string, kind: string, className: string, end: string) => {
    const symbol = symbols.find(({ name }) => name === className);
    if (!symbol) throw new Error(`A page asks for the ${kind} of ${className}, which is not exported.`);
    return start + (kind === "inputs" ? inputTable : outputTable)(program.getTypeChecker(), symbol) + end;
  });
}
