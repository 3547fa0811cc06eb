/** The fields of an Args interface or a class, at every depth, with their doc comments. */
import ts from "typescript";
import { isOurs } from "./source";

export interface Field {
  /** Such as `disks[].image`. */
  path: string;
  /** Without Pulumi's `Input` and `Output`. */
  type: string;
  required: boolean;
  text: string;
  default?: string;
}

const oneLine = (parts?: ts.SymbolDisplayPart[]) =>
  ts.displayPartsToString(parts).replace(/\s+/g, " ").trim();

/** The plain types that a value may have. */
function plainTypes(checker: ts.TypeChecker, type: ts.Type): ts.Type[] {
  if (type.isUnionOrIntersection()) {
    const isOutput = (part: ts.Type) => part.symbol?.name === "OutputInstance";
    const parts = type.flags & ts.TypeFlags.Union ? type.types : type.types.filter(isOutput);
    if (parts.length > 0) return [...new Set(parts.flatMap((part) => plainTypes(checker, part)))];
  }
  if (!["Promise", "OutputInstance"].includes(type.symbol?.name)) return [type];
  return checker.getTypeArguments(type as ts.TypeReference).flatMap((inner) => plainTypes(checker, inner));
}

const isUndefined = ({ flags }: ts.Type) => (flags & ts.TypeFlags.Undefined) !== 0;
const mayBeUndefined = (checker: ts.TypeChecker, type: ts.Type) =>
  plainTypes(checker, type).some(isUndefined);
const choicesOf = (checker: ts.TypeChecker, type: ts.Type) =>
  plainTypes(checker, type).filter((one) => !isUndefined(one));

function elementOf(checker: ts.TypeChecker, type: ts.Type): ts.Type | undefined {
  return checker.isArrayType(type) ? type.getNumberIndexType() : type.getStringIndexType();
}

function describeType(checker: ts.TypeChecker, type: ts.Type, within: ts.Type[] = []): string {
  const names = choicesOf(checker, type).map((choice) => {
    const element = elementOf(checker, choice);
    if (!(choice.flags & ts.TypeFlags.Object)) return checker.typeToString(choice).replaceAll("`", '"');
    if (!element) return choice.symbol.flags & ts.SymbolFlags.Class ? choice.symbol.name : "object";
    const inner = within.includes(choice) ? "…" : describeType(checker, element, [...within, choice]);
    return checker.isArrayType(choice) ? `Array<${inner}>` : `Map<${inner}>`;
  });
  return [...new Set(names)]
    .sort()
    .join(" | ")
    .replace("false | true", "boolean")
    .replace(/false \| (.*) \| true/, "boolean | $1");
}

function fieldsBelow(checker: ts.TypeChecker, type: ts.Type, path: string, within: ts.Type[]): Field[] {
  return choicesOf(checker, type).flatMap((choice) => {
    if (!(choice.flags & ts.TypeFlags.Object) || within.includes(choice)) return [];
    const element = elementOf(checker, choice);
    if (element)
      return fieldsBelow(checker, element, path + (checker.isArrayType(choice) ? "[]" : ".*"), [
        ...within,
        choice,
      ]);
    return choice.symbol.flags & ts.SymbolFlags.Class ? [] : fieldsOf(checker, choice, `${path}.`, within);
  });
}

export function fieldsOf(
  checker: ts.TypeChecker,
  owner: ts.Type,
  prefix = "",
  within: ts.Type[] = [],
): Field[] {
  // The inputs that a resource gives back as outputs are listed once, as inputs.
  const isEchoed = ({ declarations }: ts.Symbol) =>
    owner.isClass() && declarations?.every(ts.isPropertySignature);
  const properties = checker.getPropertiesOfType(owner).filter((one) => isOurs(one) && !isEchoed(one));
  const fields = properties.flatMap((property): Field[] => {
    const type = checker.getTypeOfSymbol(property);
    const path = prefix + property.name;
    const tag = property.getJsDocTags(checker).find(({ name }) => name === "default");
    const required = !(property.flags & ts.SymbolFlags.Optional);
    const field = {
      path,
      type: describeType(checker, type) + (required && mayBeUndefined(checker, type) ? " | undefined" : ""),
      required,
      text: oneLine(property.getDocumentationComment(checker)),
      default: tag && oneLine(tag.text),
    };
    return [field, ...fieldsBelow(checker, type, path, [...within, owner])];
  });
  return [...new Map(fields.map((field) => [field.path, field])).values()];
}
