/** Gives the providers' code a terminal in place of Pulumi's engine. Results go to stdout, the rest to stderr. */
import { useEngine } from "../provider/lifecycle/engine";
import { type Operation, runCall } from "../provider/lifecycle/operation";
import { READ_ONLY_TIMEOUT_SECONDS } from "../provider/lifecycle/timeouts";

const CLEAR_LINE = "\r\x1b[K";

/** The characters that could move a cursor, or hide or reorder the text around them. */
export const INVISIBLE = /(?![\n\t])[\p{C}\p{Zl}\p{Zp}]/gu;

export const withEscapes = (text: string): string =>
  text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

export function say(message: string): void {
  process.stderr.write(`${process.stderr.isTTY ? CLEAR_LINE : ""}${withEscapes(message)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

function showProgress(message: string): void {
  const { isTTY, columns } = process.stderr;
  if (isTTY) process.stderr.write(CLEAR_LINE + withEscapes(message).slice(0, columns - 1));
  else if (message !== "done") say(message);
}

const terminal = {
  log(_urn: string, severity: string, message: string) {
    if (severity === "progress") showProgress(message);
    if (severity === "warning") say(`warning: ${message}`);
    return Promise.resolve();
  },
};

/** Runs `work` with a deadline, and with the credentials that it meets kept out of messages and errors. */
export async function runInTerminal<T>(work: (operation: Operation) => Promise<T>): Promise<T> {
  useEngine(() => terminal);
  const result = await runCall("", (call) => work(call.withDeadline(READ_ONLY_TIMEOUT_SECONDS)));
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
  return result;
}
