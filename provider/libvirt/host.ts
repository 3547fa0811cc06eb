/** A libvirt host as one operation sees it. This is the session of every libvirt resource. */
import { setMaxListeners } from "node:events";
import { z } from "zod";
import type { LibvirtHostArgs } from "../../sdk/libvirt/host";
import type { Connector, Location } from "../lifecycle/definition";
import { InputError, messageOf, UncertainError } from "../lifecycle/errors";
import { defineFields, type InputsOf } from "../lifecycle/fields";
import { isSameLocation } from "../lifecycle/location";
import type { Operation } from "../lifecycle/operation";
import { retry } from "../lifecycle/retry";
import type { Chunk, Procedure } from "./rpc";
import type { Connection } from "./rpc/connection";
import { ConnectionLost } from "./rpc/errors";
import { type ConnectionSlot, sharedConnection } from "./transport/connections";
import { parseUri, quotedParts } from "./transport/uri";
import type { XmlElement } from "./xml";

/** Spread these into a resource's own. */
export const hostFields = defineFields<LibvirtHostArgs>()({
  uri: { schema: z.string().min(1).optional(), change: "connection" },
});

const CLEANUP_MS = 30_000;

function defaultUri(): string {
  const uri = process.env.LIBVIRT_DEFAULT_URI || "qemu:///system";
  try {
    parseUri(uri);
    return uri;
  } catch (error) {
    throw new InputError(
      "uri",
      `is not set, and LIBVIRT_DEFAULT_URI cannot stand in for it (${messageOf(error)})`,
    );
  }
}

export class Host {
  private constructor(
    readonly uri: string,
    readonly operation: Operation,
    readonly location: Location,
    /** The host's `<capabilities>`, as read when the connection was opened. Do not edit it. */
    readonly capabilities: XmlElement,
    private readonly slot?: ConnectionSlot,
  ) {}

  static async connect(uri = defaultUri(), operation: Operation): Promise<Host> {
    if (operation.isSecret(uri)) operation.hide(quotedParts(parseUri(uri)));
    const { location, capabilities } = await sharedConnection(uri, operation);
    return new Host(uri, operation, location, capabilities);
  }

  /** The same host under another deadline. */
  withSignal(signal: AbortSignal): Host {
    // Every call in flight listens to it.
    setMaxListeners(0, signal);
    return new Host(this.uri, { ...this.operation, signal }, this.location, this.capabilities, this.slot);
  }

  /** For work that would hold up the shared connection, or that libvirt is to give up when its connection ends. */
  async withOwnConnection<T>(work: (host: Host) => Promise<T>): Promise<T> {
    const slot: ConnectionSlot = {};
    const host = new Host(this.uri, this.operation, this.location, this.capabilities, slot);
    const close = () => slot.opened?.connection.close("its work had ended");
    try {
      return await work(host);
    } finally {
      close();
      void slot.opening?.then(close, close);
    }
  }

  /** The same host with a short deadline of its own, for undoing work after the operation's has passed. */
  forCleanup(): Host {
    return this.withSignal(AbortSignal.timeout(CLEANUP_MS));
  }

  /** @throws LibvirtError if the daemon refuses, and UncertainError if the reply to an `action` is lost. */
  call<A, R>(procedure: Procedure<A, R>, args: NoInfer<A>): Promise<R> {
    return this.send(procedure, (connection, signal) => connection.call(procedure, args, signal));
  }

  /** `chunks` is called again if the upload has to start over. */
  upload<A>(
    procedure: Procedure<A, unknown>,
    args: NoInfer<A>,
    chunks: () => AsyncIterable<Chunk> | Iterable<Chunk>,
  ): Promise<void> {
    return this.send(procedure, (connection, signal) => connection.upload(procedure, args, chunks(), signal));
  }

  /** The next chunk waits for the promise that `onData` returns, which must not call the host. */
  download<A>(
    procedure: Procedure<A, unknown>,
    args: NoInfer<A>,
    onData: (chunk: Buffer) => unknown,
    onHole?: (bytes: number) => unknown,
  ): Promise<void> {
    return this.send(procedure, (connection, signal) =>
      connection.download(procedure, args, onData, signal, onHole),
    );
  }

  /** Runs `work` again when the reply to an `action` is lost, so it must check the host's state before it acts. */
  retryOnLostReply<T>(work: (repeated: boolean) => Promise<T>): Promise<T> {
    return retry((attempt) => work(attempt > 1), {
      signal: this.operation.signal,
      retryIf: (error) => error instanceof UncertainError,
    });
  }

  private async send<A, T>(
    procedure: Procedure<A, unknown>,
    use: (connection: Connection, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { signal } = this.operation;
    const { label } = this.location;
    const attempt = async () => {
      const { connection, location } = await sharedConnection(this.uri, this.operation, this.slot);
      if (isSameLocation(location, this.location)) return use(connection, signal);
      throw new Error(`The connection to ${label} was lost, and its URI now reaches ${location.label}.`);
    };
    const isSafeToRepeat = (error: unknown) =>
      error instanceof ConnectionLost && (procedure.repeatable || !error.sent);
    try {
      return await retry(attempt, { signal, retryIf: isSafeToRepeat });
    } catch (cause) {
      if (!(cause instanceof ConnectionLost)) throw cause;
      const message = `The connection to ${label} was lost during ${procedure.name}: ${cause.reason}.`;
      throw isSafeToRepeat(cause) ? new Error(message, { cause }) : new UncertainError(message, { cause });
    }
  }
}

export function hostConnector<I extends InputsOf<typeof hostFields>>(): Connector<I, Host> {
  return {
    async connect({ uri }, operation) {
      const host = await Host.connect(uri, operation);
      const source = process.env.LIBVIRT_DEFAULT_URI ? "from LIBVIRT_DEFAULT_URI" : "the default";
      const defaultAddress = uri === undefined ? `${host.uri} (${source})` : undefined;
      return { session: host, location: { ...host.location, defaultAddress } };
    },
    addressIn: ({ uri }) => uri,
    fallbacks: () => (process.env.LIBVIRT_DEFAULT_URI ? [{ uri: undefined } as Partial<I>] : []),
  };
}
