/** Every export of the package, and every field of one at any depth, has a sentence for the editor to show. */
import ts from "typescript";
import { fieldsOf } from "./fields";
import { ENTRY_POINTS, exportsOf } from "./source";

function undocumented(checker: ts.TypeChecker, symbol: ts.Symbol): string[] {
  const isType = symbol.flags & ts.SymbolFlags.Type;
  const fields = isType ? fieldsOf(checker, checker.getDeclaredTypeOfSymbol(symbol)) : [];
  return [
    ...(symbol.getDocumentationComment(checker).length === 0 ? [symbol.name] : []),
    ...fields.filter(({ text }) => !text).map(({ path }) => `${symbol.name}.${path}`),
  ];
}

export function tooltipErrors(program: ts.Program): string[] {
  return Object.values(ENTRY_POINTS)
    .flatMap((entry) => exportsOf(program, entry))
    .flatMap((symbol) => undocumented(program.getTypeChecker(), symbol))
    .map((name) => `${name} has no doc comment.`);
}
