/** What the provider's process did during one command. Times are in seconds since the epoch. */
export const TRACE_FILE = "trace.jsonl";

export interface Request {
  at: number;
  method: string;
  path: string;
}

export interface Span {
  call: "check" | "create" | "update";
  resource: string;
  start: number;
  end: number;
}

export interface Trace {
  requests: Request[];
  spans: Span[];
}

export const now = (): number => (performance.timeOrigin + performance.now()) / 1000;

export function spanOf({ spans }: Trace, call: Span["call"], resource: string): Span {
  const span = spans.find((one) => one.call === call && one.resource === resource);
  if (!span) throw new Error(`The engine never called ${call} for ${resource}.`);
  return span;
}
