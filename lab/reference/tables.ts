/** The tables of inputs and outputs on each resource's page, made from the doc comments and the definitions. */
import ts from "typescript";
import providers from "../../provider";
import type { Provider } from "../../provider/lifecycle/provider";
import { changeOf } from "./changes";
import { fieldsOf } from "./fields";
import { ENTRY_POINTS, exportsOf } from "./source";

const BLOCK = /(<!-- generated: (inputs|outputs) of (\w+) -->\n)[^]*?(<!-- end -->)/g;

/** What another page has: a cloud's settings, and what a cluster passes on to its VMs. */
const LISTED_ELSEWHERE = [
  /(^|\.)cloud\./,
  /^(defaults|nodes\.\*)\.(?!host$|size$)/,
  /^diskProfiles\.\*\[\]\.(?!persistent$)/,
  /^nicProfiles\.\*\[\]\.(?!name$)/,
];

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return `\n<!-- prettier-ignore -->\n${[header, header.map(() => "---"), ...rows].map(line).join("\n")}\n\n`;
}

function inputTable(checker: ts.TypeChecker, symbol: ts.Symbol): string {
  const args = checker.getTypeOfSymbol(symbol).getConstructSignatures()[0]?.parameters[1];
  if (!args) throw new Error(`${symbol.name} takes no arguments.`);
  const exported = symbol.name.charAt(0).toLowerCase() + symbol.name.slice(1);
  const definition = (providers as Record<string, Provider | undefined>)[exported]?.definition;
  const fields = fieldsOf(checker, checker.getNonNullableType(checker.getTypeOfSymbol(args)));
  const shown = fields.filter(({ path }) => !LISTED_ELSEWHERE.some((pattern) => pattern.test(path)));
  const rows = shown.map(({ path, type, required, text, default: fallback }) => {
    return [
      `\`${path}\``,
      `\`${type}\``,
      required ? "required" : (fallback ?? ""),
      ...(definition ? [changeOf(symbol.name, definition, { path, text })] : []),
      text,
    ];
  });
  return table(["Input", "Type", "Default", ...(definition ? ["A change"] : []), "Meaning"], rows);
}

function outputTable(checker: ts.TypeChecker, symbol: ts.Symbol): string {
  const fields = fieldsOf(checker, checker.getDeclaredTypeOfSymbol(symbol));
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
