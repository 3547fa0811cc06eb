/** One open connection, which carries many calls and streams at once. It is never used again once lost. */
import type { Readable, Writable } from "node:stream";
import pLimit from "p-limit";
import { messageOf } from "../../lifecycle/errors";
import { untilAborted } from "../../lifecycle/abort";
import { ConnectionLost, ProtocolError } from "./errors";
import { Exchange } from "./exchange";
import { Deframer, encodeHeader, type Header, type Message, MessageType, Program, Status } from "./framing";
import type { Procedure } from "./procedure";
import { decode, encode, struct, uhyper, uint } from "./xdr";

/** The bytes to and from a daemon. */
export interface Channel {
  input: Readable;
  output: Writable;
  /** Resolves with the reason once nothing more can arrive. */
  closed: Promise<string>;
  /** Whether the channel keeps the process alive. */
  setRef(ref: boolean): void;
  destroy(): void;
}

/** Data, or a count of zero bytes. A count needs a stream that was opened as sparse. */
export type Chunk = Buffer | number;

/** A daemon with five calls in hand stops reading, and so stops answering pings. */
const MAX_CALLS_IN_FLIGHT = 4;
/** To a far host, calls spend their time on the way. Those that are safe to repeat go beside the four. */
const FAR = { roundTripMs: 10, repeatableCalls: 16 };
/** Small enough that other calls get through beside an upload on a slow link. */
const MAX_PACKET_BYTES = 256 * 1024;

export const KEEP_ALIVE = { intervalMs: 5000, misses: 6 };
const [PING, PONG] = [1, 2];

const hole = struct({ length: uhyper, flags: uint });
const EMPTY: Buffer = Buffer.alloc(0);

export class Connection {
  private readonly deframer = new Deframer();
  private readonly exchanges = new Map<number, Exchange>();
  /** The serials of streams that were given up before they opened. Left open, one would keep a console busy. */
  private readonly unwantedStreams = new Set<number>();
  private readonly limit = pLimit(MAX_CALLS_IN_FLIGHT);
  private readonly farLimit = pLimit(FAR.repeatableCalls);
  private fastestReplyMs?: number;
  private readonly timer: NodeJS.Timeout;
  private lastSerial = 0;
  private silentIntervals = 0;
  private closeReason?: string;
  private readonly waitingToWrite = new Set<() => void>();

  constructor(private readonly channel: Channel) {
    channel.input.on("data", (chunk: Buffer) => this.receive(chunk)).resume();
    // Our pings wait behind an upload, but a peer that takes data is alive.
    channel.output.on("drain", () => (this.silentIntervals = 0));
    void channel.closed.then((reason) => {
      const { truncation } = this.deframer;
      this.close(truncation ? `${reason}, and ${truncation}` : reason);
    });
    channel.setRef(false);
    this.timer = setInterval(() => this.checkKeepAlive(), KEEP_ALIVE.intervalMs).unref();
  }

  get isOpen(): boolean {
    return this.closeReason === undefined;
  }

  close(reason: string, error: Error = new ConnectionLost(reason, true)): void {
    if (!this.isOpen) return;
    this.closeReason = reason;
    clearInterval(this.timer);
    for (const exchange of this.exchanges.values()) exchange.fail(error);
    for (const wake of this.waitingToWrite) wake();
    this.channel.destroy();
  }

  async call<A, R>(procedure: Procedure<A, R>, args: A, signal: AbortSignal): Promise<R> {
    const { exchange, reply } = await this.begin(procedure, args, signal);
    this.end(exchange);
    return decode(procedure.result, reply.payload);
  }

  /** Returns once the daemon says that it has written everything. A chunk has left before the next is asked for. */
  async upload<A>(
    procedure: Procedure<A, unknown>,
    args: A,
    chunks: AsyncIterable<Chunk> | Iterable<Chunk>,
    signal: AbortSignal,
  ): Promise<void> {
    await this.streaming(procedure, args, signal, async (exchange) => {
      for await (const chunk of chunks) {
        for (const [type, payload] of packetsOf(chunk)) {
          // Before the end, the daemon speaks only to refuse.
          while (exchange.isReadable) await exchange.next();
          await untilAborted(this.sendPacket(exchange, type, payload), signal);
        }
      }
    });
  }

  /**
   * While `onData` is slow the whole connection waits, so it must not itself call the daemon.
   * @param onHole Gets the counts of zero bytes, in a stream that was opened as sparse.
   */
  async download<A>(
    procedure: Procedure<A, unknown>,
    args: A,
    onData: (chunk: Buffer) => unknown,
    signal: AbortSignal,
    onHole?: (bytes: number) => unknown,
  ): Promise<void> {
    await this.streaming(procedure, args, signal, async (exchange) => {
      for (;;) {
        const { type, payload } = await exchange.next();
        if (payload.length === 0) return;
        const taken = type === MessageType.hole ? onHole?.(decode(hole, payload).length) : onData(payload);
        await untilAborted(Promise.resolve(taken), signal);
      }
    });
  }

  private async streaming<A>(
    procedure: Procedure<A, unknown>,
    args: A,
    signal: AbortSignal,
    transfer: (exchange: Exchange) => Promise<void>,
  ): Promise<void> {
    const { exchange } = await this.begin(procedure, args, signal, true);
    try {
      await transfer(exchange).catch((error: unknown) => {
        this.send(exchange, MessageType.stream, Status.error);
        throw error;
      });
      this.send(exchange, MessageType.stream, Status.ok);
      while ((await exchange.next()).status !== Status.ok);
    } finally {
      this.end(exchange);
    }
  }

  private begin<A>(procedure: Procedure<A, unknown>, args: A, signal: AbortSignal, isStream = false) {
    const payload = encode(procedure.args, args);
    const isFar = (this.fastestReplyMs ?? 0) >= FAR.roundTripMs;
    const replied = (isFar && procedure.repeatable ? this.farLimit : this.limit)(async () => {
      signal.throwIfAborted();
      if (this.closeReason !== undefined) throw new ConnectionLost(this.closeReason, false);
      const exchange = new Exchange(
        procedure.program ?? Program.remote,
        procedure.number,
        ++this.lastSerial,
        signal,
        () => this.applyBackpressure(),
      );
      this.exchanges.set(exchange.serial, exchange);
      this.channel.setRef(true);
      try {
        const sentAt = performance.now();
        this.send(exchange, MessageType.call, Status.ok, payload);
        const reply = await exchange.next();
        this.fastestReplyMs = Math.min(this.fastestReplyMs ?? Infinity, performance.now() - sentAt);
        return { exchange, reply };
      } catch (error) {
        if (isStream && signal.aborted) this.unwantedStreams.add(exchange.serial);
        this.end(exchange);
        throw error;
      }
    });
    return untilAborted(replied, signal);
  }

  private end(exchange: Exchange): void {
    this.exchanges.delete(exchange.serial);
    if (this.isOpen && this.exchanges.size === 0) this.channel.setRef(false);
    this.applyBackpressure();
  }

  private send(
    { program, procedure, serial }: Pick<Header, "program" | "procedure" | "serial">,
    type: number,
    status: number,
    payload = EMPTY,
  ): void {
    this.write({ program, procedure, type, serial, status }, payload);
  }

  /** Resolves once the system has taken the payload, or the connection is lost. */
  private sendPacket({ procedure, serial }: Exchange, type: number, payload: Buffer): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        this.waitingToWrite.delete(wake);
        resolve();
      };
      this.waitingToWrite.add(wake);
      this.write({ program: Program.remote, procedure, type, serial, status: Status.more }, payload, wake);
    });
  }

  private sendKeepAlive(procedure: number): void {
    const header = { program: Program.keepAlive, procedure, type: MessageType.event };
    this.write({ ...header, serial: 0, status: Status.ok }, EMPTY);
  }

  private write(header: Header, payload: Buffer, onWritten?: () => void): void {
    if (!this.isOpen) return onWritten?.();
    const { output } = this.channel;
    const start = encodeHeader(header, payload.length);
    output.cork();
    output.write(start);
    if (payload.length > 0) output.write(payload, onWritten);
    output.uncork();
  }

  private receive(chunk: Buffer): void {
    this.silentIntervals = 0;
    try {
      for (const message of this.deframer.push(chunk)) this.dispatch(message);
    } catch (error) {
      this.close(messageOf(error), error as Error);
    }
    this.applyBackpressure();
  }

  private dispatch(message: Message): void {
    if (message.program === Program.keepAlive && message.procedure === PING) this.sendKeepAlive(PONG);
    if (message.program === Program.keepAlive || message.type === MessageType.event) return;
    if (this.unwantedStreams.delete(message.serial)) this.send(message, MessageType.stream, Status.error);
    // No exchange waits for the answer to a call that was given up.
    const exchange = this.exchanges.get(message.serial);
    if (exchange && exchange.procedure !== message.procedure) {
      throw new ProtocolError(
        `it answers procedure ${message.procedure}, and ${exchange.procedure} was called`,
      );
    }
    exchange?.deliver(message);
  }

  private applyBackpressure(): void {
    if ([...this.exchanges.values()].some(({ isFull }) => isFull)) this.channel.input.pause();
    else this.channel.input.resume();
  }

  private checkKeepAlive(): void {
    if (this.channel.input.isPaused()) this.silentIntervals = 0;
    if (this.silentIntervals++ < KEEP_ALIVE.misses) return this.sendKeepAlive(PING);
    this.close(`the daemon was silent for ${(KEEP_ALIVE.misses * KEEP_ALIVE.intervalMs) / 1000} s`);
  }
}

function* packetsOf(chunk: Chunk): Generator<[type: number, payload: Buffer]> {
  if (typeof chunk === "number") {
    yield [MessageType.hole, encode(hole, { length: chunk, flags: 0 })];
    return;
  }
  for (let start = 0; start < chunk.length; start += MAX_PACKET_BYTES) {
    yield [MessageType.stream, chunk.subarray(start, start + MAX_PACKET_BYTES)];
  }
}
