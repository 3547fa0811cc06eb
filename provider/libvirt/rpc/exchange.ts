/** The messages that answer one call: its reply, and then its stream if it has one. */
import { untilAborted } from "../../lifecycle/abort";
import { LibvirtError } from "./errors";
import { type Message, MessageType, Status } from "./framing";
import { decode, int, optional, string, struct } from "./xdr";

const remoteError = struct({ code: int, domain: int, message: optional(string) });

/** Past this much unread data the connection stops reading, so a slow consumer slows the daemon. */
const MAX_UNREAD_BYTES = 4 * 1024 * 1024;

export class Exchange {
  private readonly unread: Message[] = [];
  private unreadBytes = 0;
  /** The daemon opens a stream before it queues the reply, so the first data can overtake that. */
  private beforeReply?: Message[] = [];
  private lost?: Error;
  private wake?: () => void;

  constructor(
    readonly program: number,
    readonly procedure: number,
    readonly serial: number,
    private readonly signal: AbortSignal,
    private readonly onRead: () => void,
  ) {}

  get isFull(): boolean {
    return this.unreadBytes > MAX_UNREAD_BYTES;
  }

  /** Whether `next` would return or throw at once. */
  get isReadable(): boolean {
    return this.unread.length > 0 || this.lost !== undefined || this.signal.aborted;
  }

  deliver(message: Message): void {
    if (this.beforeReply && message.type !== MessageType.reply) return void this.beforeReply.push(message);
    for (const one of [message, ...(this.beforeReply ?? [])]) {
      this.unread.push(one);
      this.unreadBytes += one.payload.length;
    }
    this.beforeReply = undefined;
    this.wake?.();
  }

  fail(error: Error): void {
    this.lost = error;
    this.wake?.();
  }

  /** Throws if the message is the daemon's refusal. */
  async next(): Promise<Message> {
    for (;;) {
      this.signal.throwIfAborted();
      const message = this.unread.shift();
      if (message) return this.consume(message);
      if (this.lost) throw this.lost;
      await untilAborted(new Promise<void>((resolve) => (this.wake = resolve)), this.signal);
    }
  }

  private consume(message: Message): Message {
    this.unreadBytes -= message.payload.length;
    this.onRead();
    if (message.status !== Status.error) return message;
    const { code, message: reason } = decode(remoteError, message.payload);
    throw new LibvirtError(code, reason ?? `error ${code}`);
  }
}
