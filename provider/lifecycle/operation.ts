/** One call from the engine: its deadline, its messages, and the secrets that they must not show. */
import { setMaxListeners } from "node:events";
import { engine, type Severity } from "./engine";
import { ErrorWithDetails, messageOf } from "./errors";
import { Redactor } from "./redactor";

export interface Operation {
  /** Aborts at the deadline. Pass it to everything that can hang. */
  readonly signal: AbortSignal;
  /** Replaces the status on the resource's row. It is cheap to call often. */
  progress(message: string): void;
  /** Stays in the output, once however often it is logged. */
  warn(message: string): void;
  /** Keeps a secret that is not an input, such as a fetched credential, out of messages and errors. */
  hide(secret: unknown): void;
  /** Whether this text is a secret input, which must not go where a service would show it to others. */
  isSecret(text: string): boolean;
  /** Resolves when the engine's call has ended. Every operation of that call has the same promise. */
  readonly succeeded: Promise<boolean>;
  /** Runs a wait for other resources, during which the deadline's clock stands still. */
  withoutDeadline(wait: () => Promise<void>): Promise<void>;
}

class DeadlineError extends Error {}

/** The engine calls `check` twice for a replacement, and the user should read each message once. */
const alreadyLogged = new WeakMap<object, Set<string>>();

const deadlines = new WeakMap<AbortSignal, number>();

/** When an operation's signal aborts, by `performance.now()`. */
export const deadlineOf = (signal?: AbortSignal): number | undefined => signal && deadlines.get(signal);

const MAX_TIMER_MS = 2 ** 31 - 1;
const COUNTER_INTERVAL_MS = 1500;

const withoutFigures = (message: string) => message.replace(/[\d.]+/g, "");

function formatDuration(seconds: number): string {
  return seconds >= 120 ? `${Math.round(seconds / 60)} minutes` : `${seconds} s`;
}

export class Call {
  private readonly engine = engine();
  private readonly redactor = new Redactor();
  private readonly timers: NodeJS.Timeout[] = [];
  private sending = Promise.resolve();
  private status?: string;
  private statusShownAt = 0;
  private statusIsQueued = false;

  constructor(
    private readonly urn: string,
    private readonly succeeded: Promise<boolean>,
  ) {}

  /** The call as resources see it, with a deadline that starts now. */
  withDeadline(seconds: number): Operation {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    deadlines.set(controller.signal, performance.now() + seconds * 1000);
    const expire = () => controller.abort(new DeadlineError(`Gave up after ${formatDuration(seconds)}`));
    let timer = setTimeout(expire, Math.min(seconds * 1000, MAX_TIMER_MS));
    let endsAt = performance.now() + seconds * 1000;
    this.timers.push(timer);
    const withoutDeadline = async (wait: () => Promise<void>) => {
      const left = endsAt - performance.now();
      clearTimeout(timer);
      await wait().finally(() => {
        endsAt = performance.now() + left;
        this.timers.push((timer = setTimeout(expire, Math.min(left, MAX_TIMER_MS))));
      });
      // A provider outlives a killed CLI, and must not go on to work that it had not begun.
      await this.confirmEngineIsAlive().catch(() => {
        throw new Error("Pulumi stopped answering.");
      });
    };
    return {
      withoutDeadline,
      succeeded: this.succeeded,
      signal: controller.signal,
      progress: (message) => this.progress(message),
      warn: (message) => this.log("warning", message),
      hide: (secret) => this.hide(secret),
      isSecret: (text) => this.redactor.has(text),
    };
  }

  hide(secret: unknown): void {
    this.redactor.hide(secret);
  }

  redact(message: string): string {
    return this.redactor.redact(message);
  }

  /** An error as the user should read it. */
  explain(error: unknown): string {
    if (error instanceof ErrorWithDetails)
      return `${this.explain(error.cause)}\n${this.redact(error.details)}`;
    const isBug = error instanceof TypeError || error instanceof ReferenceError;
    const cause = error instanceof Error && error.name === "AbortError" ? (error.cause ?? error) : error;
    if (!(cause instanceof DeadlineError)) return this.redact((isBug && error.stack) || messageOf(error));
    const lastSeen = this.status === undefined ? "" : ` (${this.status})`;
    return this.redact(
      `${cause.message}${lastSeen}. To wait longer, set the resource option customTimeouts.`,
    );
  }

  log(severity: "info" | "warning", message: string): void {
    const logged = alreadyLogged.get(this.engine) ?? new Set();
    if (logged.has(this.urn + message)) return;
    alreadyLogged.set(this.engine, logged.add(this.urn + message));
    this.send(severity, () => message);
  }

  /** Pulumi leaves the last status beside "created", where "waiting for an address" would mislead. */
  clearStatus(): void {
    if (this.status !== undefined) this.progress("done");
  }

  /** Rejects unless the engine is there to record what this call is about to return. */
  async confirmEngineIsAlive(): Promise<void> {
    await this.sending;
    await this.engine.log(this.urn, "debug", "reporting the result");
  }

  async end(): Promise<void> {
    this.timers.forEach(clearTimeout);
    await this.sending;
  }

  private progress(message: string): void {
    const previous = this.status;
    this.status = message;
    // Outside a terminal each status is a line of the log, so one whose figures alone moved can wait.
    const onlyCounts = withoutFigures(message) === withoutFigures(previous ?? "");
    const isTooSoon = onlyCounts && performance.now() - this.statusShownAt < COUNTER_INTERVAL_MS;
    if (message === previous || isTooSoon || this.statusIsQueued) return;
    this.statusShownAt = performance.now();
    this.statusIsQueued = true;
    this.send("progress", () => {
      this.statusIsQueued = false;
      return this.status ?? message;
    });
  }

  private send(severity: Severity, message: () => string): void {
    // Work goes on without an engine: stopping half way would only leave more to repair.
    this.sending = this.sending
      .then(() => this.engine.log(this.urn, severity, this.redact(message())))
      .catch(() => undefined);
  }
}

/** The error that the dynamic host turns into a failure which keeps the object in state. */
export class PartialFailure extends Error {
  readonly reasons: string[];

  constructor(
    reason: string,
    readonly id: string,
    readonly properties: Record<string, unknown>,
  ) {
    super(reason);
    this.reasons = [reason];
  }
}

let runningCalls = 0;

/** Runs one call from the engine. Only a redacted message gets out of it. */
export async function runCall<T>(urn: string, work: (call: Call) => Promise<T>): Promise<T> {
  let settle: (succeeded: boolean) => void = () => undefined;
  const call = new Call(urn, new Promise((resolve) => (settle = resolve)));
  runningCalls++;
  try {
    const result = await work(call);
    call.clearStatus();
    settle(true);
    return result;
  } catch (error) {
    settle(false);
    if (error instanceof PartialFailure) throw error;
    // The host prints `${error}: ${error.stack}` on the stack's row, beside the engine's own report.
    throw Object.assign(new Error(call.explain(error)), {
      toString: () => "pulumi-private-cloud",
      stack: `see the error on ${urn.split("::").at(-1)}`,
    });
  } finally {
    await call.end();
    if (--runningCalls === 0) engine().idle?.();
  }
}
