/** Finds a mistake in a user's XML, which need not have one root. */
import { SaxesParser } from "saxes";
import { withoutDeclaration } from "../../xml";

/** The first mistake in a run of elements, with its line. It quotes nothing, since the text may be secret. */
export function malformation(text: string, additionalNamespaces: Record<string, string>): string | undefined {
  const parser = new SaxesParser({ fragment: true, position: false, xmlns: true, additionalNamespaces });
  const problems: string[] = [];
  const report = (problem: string) => problems.push(`${problem} on line ${parser.line}`);
  let depth = 0;
  parser.on("error", ({ message }) => report(message.replace(/\.$|: .*/s, "")));
  parser.on("opentag", () => depth++);
  parser.on("closetag", () => depth--);
  parser.on("text", (between) => depth === 0 && between.trim() !== "" && report("text outside any element"));
  parser.write(withoutDeclaration(text)).close();
  return problems[0];
}
