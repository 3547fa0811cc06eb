/** What the proxies share: they note each call that passes, and spoil one of them. */

export type Fault =
  | "a 503"
  | "a 429"
  | "an expired token"
  | "an HTML error page"
  | "a connection lost before the request"
  | "a connection lost after the service acted"
  | "a hang"
  | "kill -9 before the request"
  | "kill -9 after the service acted";

export const TRANSPORT_FAULTS: Fault[] = [
  "a connection lost before the request",
  "a connection lost after the service acted",
  "a hang",
  "kill -9 before the request",
  "kill -9 after the service acted",
];

export const actsFirst = (fault?: Fault) => fault?.endsWith("after the service acted") ?? false;
export const kills = (fault?: Fault) => fault?.startsWith("kill") ?? false;

export abstract class Tap {
  abstract readonly faults: Fault[];
  /** The variables that send a provider's traffic through this proxy. */
  abstract readonly env: Record<string, string>;
  /** The calls since `arm`. Repeats after the second are the same poll, and are left out. */
  calls: string[] = [];
  fired = false;
  private counts = new Map<string, number>();
  private armed?: { call: string; fault: Fault };
  private onStrike = () => {};

  /** Resolves at the moment of the fault. With no arguments the proxy only listens. */
  arm(call?: string, fault?: Fault): Promise<void> {
    this.armed = call && fault ? { call, fault } : undefined;
    [this.calls, this.counts, this.fired] = [[], new Map(), false];
    return new Promise((resolve) => (this.onStrike = resolve));
  }

  /** Returns the calls since `arm`. A fault that has not fired must not meet a later operation. */
  disarm(): string[] {
    this.armed = undefined;
    return [...this.calls];
  }

  /** Ends every connection, the hanging ones too. */
  abstract hangUp(): void;
  abstract close(): void;

  /** @param isPoll Otherwise each repeat is a step of its own. */
  protected faultFor(what: string, isPoll = true): Fault | undefined {
    const count = (this.counts.get(what) ?? 0) + 1;
    this.counts.set(what, count);
    const call = count === 1 ? what : `${what} (${isPoll ? "again" : `call ${count}`})`;
    if (isPoll && count > 2) return undefined;
    this.calls.push(call);
    return this.armed?.call === call ? this.armed.fault : undefined;
  }

  /** A hang, or a client about to be killed, gets no answer; otherwise the connection breaks. */
  protected strike(fault: Fault, connection: { destroy(): void }) {
    this.fired = true;
    this.onStrike();
    if (fault.startsWith("a connection lost")) connection.destroy();
  }
}
