import type { Readable } from "node:stream";
import { ConnectionError } from "./errors";

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Glance answers an upload only once its store has all of it. */
const UPLOAD_REPLY_FACTOR = 10;

/** Times how long the server keeps us waiting. A socket's timeout would also count a slow source or reader. */
export class SilenceTimer {
  private timer?: NodeJS.Timeout;
  private stopWatchingUpload?: () => void;

  constructor(
    private readonly seconds: number,
    private readonly onTimeout: (error: ConnectionError) => void,
  ) {}

  expectReply(seconds = this.seconds): void {
    this.start(seconds, () => this.fail(`no reply in ${seconds} s`));
  }

  expectData(): void {
    this.start(this.seconds, () => this.fail(`nothing came for ${this.seconds} s`));
  }

  /** Expects the server to keep taking `upload`, and then to reply. */
  watchUpload(upload: Readable): void {
    const refresh = () => this.timer?.refresh();
    const onEnd = () => this.expectReply(this.seconds * UPLOAD_REPLY_FACTOR);
    // A body that flows is waiting for its own source, which is no fault of the server's.
    this.start(this.seconds, () =>
      upload.readableFlowing ? refresh() : this.fail(`it took no data for ${this.seconds} s`),
    );
    // Paused first, or listening would start the flow before the request is there to take it.
    upload.pause().on("data", refresh).once("end", onEnd);
    this.stopWatchingUpload = () => upload.off("data", refresh).off("end", onEnd);
  }

  stop(): void {
    this.stopWatchingUpload?.();
    clearTimeout(this.timer);
  }

  private start(seconds: number, expire: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(expire, Math.min(seconds * 1000, MAX_TIMER_MS));
  }

  private fail(message: string): void {
    this.onTimeout(new ConnectionError(message, "NO_REPLY"));
  }
}
