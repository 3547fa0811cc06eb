/** Every message that the troubleshooting page quotes is one that the code gives. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { CHECKOUT } from "./source";

const PAGE = "docs/troubleshooting.md";
/** Stands for whatever is filled in, both on the page and in the texts gathered here. */
const GAP = "…";

/** The text of a string, a template, or several joined by `+`. */
function textOf(node: ts.Node): string {
  if (ts.isStringLiteralLike(node)) return node.text;
  if (ts.isTemplateExpression(node)) {
    return [node.head, ...node.templateSpans.map(({ literal }) => literal)].map(({ text }) => text).join(GAP);
  }
  const isJoin = ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.PlusToken;
  return isJoin ? textOf(node.left) + textOf(node.right) : GAP;
}

function textsIn(folder: string): Set<string> {
  const texts = new Set<string>();
  const visit = (node: ts.Node): void => {
    texts.add(textOf(node));
    node.forEachChild(visit);
  };
  for (const file of readdirSync(folder, { recursive: true, encoding: "utf8" })) {
    if (!file.endsWith(".ts")) continue;
    visit(ts.createSourceFile(file, readFileSync(join(folder, file), "utf8"), ts.ScriptTarget.Latest));
  }
  return texts;
}

/** A quotation is the code span that makes up a row's first cell. */
export function messageErrors(): string[] {
  const texts = ["sdk", "provider"].flatMap((folder) => [...textsIn(join(CHECKOUT, folder))]);
  const cells = [...readFileSync(join(CHECKOUT, PAGE), "utf8").matchAll(/^\| (?!Message |-)(.*?) +\|/gm)];
  return cells.flatMap(([, cell = ""]) => {
    const quoted = /^`([^`]+)`$/.exec(cell)?.[1];
    if (quoted && texts.some((text) => text.includes(quoted))) return [];
    return [
      `${PAGE}: no message in the source has ${cell}. Quote the new wording, with ${GAP} for each value.`,
    ];
  });
}
