/** All that a program can depend on, one fact a line, so that a breaking change shows as a removed line. */
import ts from "typescript";
import providers from "../../provider";
import { fieldsOf } from "./fields";
import { ENTRY_POINTS, exportsOf } from "./source";

function linesFor(checker: ts.TypeChecker, symbol: ts.Symbol): string[] {
  const value = symbol.flags & ts.SymbolFlags.Value ? checker.getTypeOfSymbol(symbol) : undefined;
  const statics = (value?.getProperties() ?? []).filter(({ name }) => name === "get");
  const signatures = [
    ...(value?.getCallSignatures() ?? []).map((signature) => ["", signature] as const),
    ...(value?.getConstructSignatures() ?? []).map((signature) => [".new", signature] as const),
    ...statics.flatMap((method) =>
      checker
        .getTypeOfSymbol(method)
        .getCallSignatures()
        .map((one) => [".get", one] as const),
    ),
  ].map(
    ([name, signature]) =>
      name + checker.signatureToString(signature, undefined, ts.TypeFormatFlags.NoTruncation),
  );
  const declared = symbol.flags & ts.SymbolFlags.Type ? checker.getDeclaredTypeOfSymbol(symbol) : undefined;
  const fields = (declared ? fieldsOf(checker, declared) : [])
    // The cloud's settings are listed once, under their own name.
    .filter(({ path }) => !/(^|\.)cloud\./.test(path))
    .map(({ path, required, type }) => `.${path}${required ? "" : "?"}: ${type}`);
  return ["", ...signatures, ...fields.sort()].map((line) => symbol.name + line);
}

export function apiReport(program: ts.Program): string {
  const checker = program.getTypeChecker();
  const sections = Object.entries(ENTRY_POINTS).map(([name, entry]) => [
    `# ${name}`,
    ...exportsOf(program, entry).flatMap((symbol) => linesFor(checker, symbol)),
  ]);
  const all = [...sections, ["# pulumi-private-cloud/provider", ...Object.keys(providers)]];
  return `${all.map((lines) => lines.join("\n")).join("\n\n")}\n`;
}
