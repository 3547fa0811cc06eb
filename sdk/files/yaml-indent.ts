/**
 * PyYAML lets the lines of a bracketed value or a quoted text start in any column, and published templates
 * rely on it. The `yaml` library keeps to the specification, so such lines are indented before it reads them.
 */
import type * as Yaml from "yaml";

/** Each line costs a pass over the text. */
const MOST_CHARACTERS_READ = 20_000_000;
const QUOTED = /^("[^"\\]*(\\.[^"\\]*)*"|'[^']*(''[^']*)*')$/s;

/** Where the first value that is cut short by its indentation starts, and where it is cut. */
function firstBreak(text: string, { CST, Lexer }: typeof Yaml): { start: number; end: number } | undefined {
  const brackets: number[] = [];
  let [offset, isScalar] = [0, false];
  for (const token of new Lexer().lex(text)) {
    const type: string | null = isScalar ? "text" : CST.tokenType(token);
    isScalar = type === "scalar";
    if (type === "flow-error-end") return { start: brackets[0] ?? offset, end: offset };
    if (isScalar || type === "doc-mode") continue;
    if (type === "flow-map-start" || type === "flow-seq-start") brackets.push(offset);
    if (type === "flow-map-end" || type === "flow-seq-end") brackets.pop();
    if (type?.endsWith("quoted-scalar") && !QUOTED.test(token)) {
      return { start: brackets[0] ?? offset, end: offset + token.length };
    }
    offset += token.length;
  }
  return brackets[0] === undefined ? undefined : { start: brackets[0], end: offset };
}

/** The same values on the same lines, or `undefined` if a bracket or a quote is never closed. */
export function indentContinuations(given: string, yaml: typeof Yaml): string | undefined {
  let text = given;
  for (let read = 0; read < MOST_CHARACTERS_READ; read += text.length) {
    const broken = firstBreak(text, yaml);
    if (!broken) return text;
    const next = text.slice(broken.end).search(/\S/);
    const line = text.lastIndexOf("\n", broken.end + next) + 1;
    if (next < 0 || /^(---|\.\.\.)(\s|$)/.test(text.slice(line, line + 4))) return undefined;
    const column = broken.start - text.lastIndexOf("\n", broken.start);
    text = text.slice(0, line) + " ".repeat(column) + text.slice(line);
  }
  return undefined;
}
