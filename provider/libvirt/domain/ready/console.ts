/** What a guest prints on its serial console, read over libvirt's protocol so that the host may be remote. */
import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../../lifecycle/errors";
import { domainRef, isLibvirtError, procedures, repeatable, xdr } from "../../rpc";
import type { Vm } from "../api";

const calls = procedures("domain", {
  openConsole: repeatable(201, { domain: domainRef, name: xdr.optional(xdr.string), flags: xdr.uint }),
});

const MAX_LINES = 200;
const MAX_LINE_LENGTH = 4096;

/** A guest's text must not steer the user's terminal. */
export const printable = (line: string): string =>
  stripVTControlCharacters(line)
    .replace(/(?!\t)\p{Cc}/gu, "")
    .trimEnd();

/** QEMU keeps no history, so this has only what is printed while it is open. It never takes the console from a user. */
export class SerialConsole {
  /** Why it cannot be read. */
  problem?: string;
  private readonly finished: string[] = [];
  private unfinished = "";
  private readonly decoder = new StringDecoder();
  private readonly closing = new AbortController();

  constructor(private readonly onLine: (line: string) => void) {}

  /** The last lines that are not blank. */
  get lines(): string[] {
    return [...this.finished, printable(this.unfinished)].filter(Boolean);
  }

  open({ host, ref }: Vm): void {
    host
      .withSignal(this.closing.signal)
      .download(calls.openConsole, { domain: ref, name: undefined, flags: 0 }, (chunk) => this.receive(chunk))
      .catch((error: unknown) => {
        this.problem = isLibvirtError(error, "operationFailed")
          ? "someone else has it open"
          : messageOf(error);
      });
  }

  close(): void {
    this.closing.abort();
  }

  receive(chunk: Buffer): void {
    const lines = (this.unfinished + this.decoder.write(chunk)).split(/[\r\n]/);
    this.unfinished = lines.pop()?.slice(0, MAX_LINE_LENGTH) ?? "";
    for (const line of lines.map((one) => printable(one.slice(0, MAX_LINE_LENGTH))).filter(Boolean)) {
      this.onLine(line);
      if (this.finished.push(line) > MAX_LINES) this.finished.shift();
    }
  }
}
