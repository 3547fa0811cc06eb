/** A libvirt host as one operation sees it. This is the session of every libvirt resource. */
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { LibvirtHostArgs } from "../../sdk/libvirt/host";
import type { Connector, Location } from "../lifecycle/definition";
import { InputError, messageOf, UncertainError } from "../lifecycle/errors";
import { defineFields, type InputsOf } from "../lifecycle/fields";
import type { Operation } from "../lifecycle/operation";
import { isSameLocation } from "../lifecycle/location";
import type { Piece, Procedure } from "./rpc";
import type { Connection } from "./rpc/connection";
import { ConnectionLost } from "./rpc/errors";
import type { Link } from "./transport/dial";
import { linkTo, UnreachableError, wasReachedBefore } from "./transport/links";
import { parseUri } from "./transport/uri";
import type { XmlElement } from "./xml";

/** Spread these into a resource's own. */
export const hostFields = defineFields<LibvirtHostArgs>()({
  uri: { schema: z.string().min(1).optional(), change: "connection" },
});

export type HostInputs = InputsOf<typeof hostFields>;

export const hostShape = { uri: hostFields.uri.schema };

const MOST_TRIES = 4;
/** How long a daemon that was there a moment ago gets to come back, as after a restart. */
export const RECONNECT = { withinMs: 30_000 };
const CLEANUP_MS = 30_000;

/** A host that has never answered is not waited for: its URI is more likely wrong. */
async function reach(uri: string, operation: Operation, patient: boolean): Promise<Link> {
  const started = performance.now();
  for (let attempt = 1; ; attempt++) {
    try {
      return await linkTo(uri, operation.signal);
    } catch (error) {
      if (!(error instanceof UnreachableError)) throw error;
      // Repeating a refused ssh login would only get the user locked out.
      const wasCut = error.cause instanceof ConnectionLost && parseUri(uri).transport !== "ssh";
      const again = patient
        ? performance.now() - started < RECONNECT.withinMs
        : wasCut && attempt < MOST_TRIES;
      if (!again) throw error;
      operation.progress("reconnecting to libvirt");
      await sleep(Math.min(50 * 2 ** attempt, 4000), undefined, { signal: operation.signal });
    }
  }
}

function checkAmbientUri(uri: string): void {
  try {
    parseUri(uri);
  } catch (error) {
    throw new InputError(
      "uri",
      `is not set, and LIBVIRT_DEFAULT_URI cannot stand in for it (${messageOf(error)})`,
    );
  }
}

export class Host {
  private constructor(
    /** The URI in force, with the defaults applied. */
    readonly uri: string,
    readonly operation: Operation,
    private readonly first: Link,
  ) {}

  static async connect(uri: string | undefined, operation: Operation): Promise<Host> {
    const chosen = uri ?? (process.env.LIBVIRT_DEFAULT_URI || "qemu:///system");
    if (uri === undefined) checkAmbientUri(chosen);
    return new Host(chosen, operation, await reach(chosen, operation, wasReachedBefore(chosen)));
  }

  get location(): Location {
    return this.first.location;
  }

  /** The host's `<capabilities>`, as read when the connection was opened. Do not edit it. */
  get capabilities(): XmlElement {
    return this.first.capabilities;
  }

  /** The same host under another deadline. */
  until(signal: AbortSignal): Host {
    // Every call in flight listens to it.
    setMaxListeners(0, signal);
    return new Host(this.uri, { ...this.operation, signal }, this.first);
  }

  /** The same host with a short deadline of its own, for undoing work after the operation's has passed. */
  forCleanup(): Host {
    return this.until(AbortSignal.timeout(CLEANUP_MS));
  }

  /** @throws LibvirtError if the daemon refuses, and UncertainError if the answer to an `action` is lost. */
  call<A, R>(procedure: Procedure<A, R>, args: NoInfer<A>): Promise<R> {
    return this.attempt(procedure, (connection) => connection.call(procedure, args, this.operation.signal));
  }

  /** `pieces` is called again if a `repeatable` procedure has to start over. */
  upload<A>(
    procedure: Procedure<A, unknown>,
    args: NoInfer<A>,
    pieces: () => AsyncIterable<Piece> | Iterable<Piece>,
  ): Promise<void> {
    const { signal } = this.operation;
    return this.attempt(procedure, (connection) => connection.upload(procedure, args, pieces(), signal));
  }

  /** The next chunk waits for the promise that `take` returns, which must not call the host. */
  download<A>(
    procedure: Procedure<A, unknown>,
    args: NoInfer<A>,
    take: (chunk: Buffer) => unknown,
  ): Promise<void> {
    const { signal } = this.operation;
    return this.attempt(procedure, (connection) => connection.download(procedure, args, take, signal));
  }

  private async attempt<A, T>(
    procedure: Procedure<A, unknown>,
    use: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const { connection, location } = await reach(this.uri, this.operation, true);
      if (!isSameLocation(location, this.location)) {
        throw new Error(
          `The connection to ${this.location.label} was lost, and its URI now reaches ${location.label}.`,
        );
      }
      try {
        return await use(connection);
      } catch (error) {
        if (!(error instanceof ConnectionLost)) throw error;
        const lost = `The connection to ${location.label} was lost during ${procedure.name}: ${error.reason}.`;
        if (error.sent && !procedure.repeatable) throw new UncertainError(lost, { cause: error });
        if (attempt === MOST_TRIES) throw new Error(lost, { cause: error });
      }
    }
  }
}

/** Runs `work` again when it loses an answer. It must look at what is there before it acts. */
export async function persistently<T>(work: (repeated: boolean) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work(attempt > 1);
    } catch (error) {
      if (!(error instanceof UncertainError) || attempt === MOST_TRIES) throw error;
    }
  }
}

export function hostConnector<I extends HostInputs>(): Connector<I, Host> {
  return {
    async connect({ uri }, operation) {
      const host = await Host.connect(uri, operation);
      return { session: host, location: host.location };
    },
    fallbacks: () => (process.env.LIBVIRT_DEFAULT_URI ? [{ uri: undefined } as Partial<I>] : []),
  };
}
