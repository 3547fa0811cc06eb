/**
 * PyYAML lets the lines of a bracketed value or a quoted text start in any column, and published templates
 * rely on it. The `yaml` library keeps to the specification, so such lines are indented before it reads them.
 */
import { yaml } from "../libraries";

/** Each value to indent costs a pass over the text. */
const MAX_CHARACTERS_READ = 20_000_000;
const QUOTED = /^("[^"\\]*(\\.[^"\\]*)*"|'[^']*(''[^']*)*')$/s;

/** Each outermost value in brackets or quotes. The last has no `end` if the library gave up before it closed. */
function* flowValues(text: string): Generator<{ start: number; end?: number }, void, void> {
  const { CST, Lexer } = yaml();
  let [start, offset, depth, isScalar] = [0, 0, 0, false];
  for (const token of new Lexer().lex(text)) {
    const type: string = isScalar ? "text" : (CST.tokenType(token) ?? "");
    isScalar = type === "scalar";
    if (isScalar || type === "doc-mode") continue;
    if (depth === 0) start = offset;
    offset += token.length;
    const isQuoted = type.endsWith("quoted-scalar");
    if (type === "flow-error-end" || (isQuoted && !QUOTED.test(token))) return yield { start };
    const closes = depth > 0 && /^flow-.*-end$/.test(type);
    if (/^flow-.*-start$/.test(type)) depth++;
    if (closes) depth--;
    if (depth === 0 && (closes || isQuoted)) yield { start, end: offset };
  }
  if (depth > 0) yield { start };
}

/** The same values on the same lines, or `undefined` if there are too many. One that never closes stays as it is. */
export function indentContinuations(given: string): string | undefined {
  for (let text = given, read = 0; ;) {
    const { start } = [...flowValues(text)].find(({ end }) => end === undefined) ?? {};
    if (start === undefined) return text;
    // At the top of a document no indentation is asked for, so there the library finds the value's end.
    const [alone] = flowValues(text.slice(start));
    if (alone?.end === undefined) return text;
    const lines = text.slice(start, start + alone.end).split("\n");
    const indent = " ".repeat(start - text.lastIndexOf("\n", start));
    if ((read += text.length + lines.length * indent.length) > MAX_CHARACTERS_READ) return undefined;
    text = text.slice(0, start) + lines.join(`\n${indent}`) + text.slice(start + alone.end);
  }
}
