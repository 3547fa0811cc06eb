/** A proxy in front of the lab's libvirtd. It reads no more of a message than its header. */
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { labSetting, scratchFolder } from "../scratch";
import { untilEvent } from "../wait";
import { actsFirst, type Fault, Tap, TRANSPORT_FAULTS } from "./tap";

const REMOTE_PROGRAM = 0x20008086;
const [CALL, REPLY, STREAM] = [0, 1, 3];

function eachMessage(from: Socket, to: Socket, passes: (header) => boolean) {
  let pending = Buffer.alloc(0);
  from.on("data", (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 28 && pending.length >= pending.readUInt32BE(0)) {
      const [length, program, , procedure, type, serial] = [0, 4, 8, 12, 16, 20].map((at) =>
        pending.readUInt32BE(at),
      );
      if (program !== REMOTE_PROGRAM || passes({ procedure, type, serial }))
        to.write(pending.subarray(0, length));
      pending = pending.subarray(length);
    }
  });
  from.on("error", () => to.destroy()).on("close", () => to.destroy());
}

export class LibvirtTap extends Tap {
  readonly faults = TRANSPORT_FAULTS;
  readonly env: Record<string, string> = {};
  private readonly daemon = new URL(labSetting("LIBVIRT_DEFAULT_URI")).searchParams.get("socket")!;
  private readonly clients = new Set<Socket>();
  private readonly server = createServer((client) => this.pass(client));

  static async start() {
    const tap = new LibvirtTap();
    const path = join(scratchFolder(), "libvirt-sock");
    await untilEvent("the proxy listens", tap.server.listen(path), "listening");
    tap.env.LIBVIRT_DEFAULT_URI = `qemu+unix:///system?socket=${path}`;
    return tap;
  }

  hangUp() {
    for (const client of this.clients) client.destroy();
    this.clients.clear();
  }

  close() {
    this.hangUp();
    this.server.close();
  }

  private pass(client: Socket) {
    const daemon = connect(this.daemon);
    this.clients.add(client);
    const awaitingReply = new Map<number, Fault>();
    eachMessage(client, daemon, ({ procedure, type, serial }) => {
      const fault = this.faultFor(`${type === CALL ? "procedure" : "data for procedure"} ${procedure}`);
      if (fault && actsFirst(fault)) awaitingReply.set(serial, fault);
      else if (fault) this.strike(fault, client);
      return !fault || actsFirst(fault);
    });
    eachMessage(daemon, client, ({ type, serial }) => {
      const fault = type === REPLY || type === STREAM ? awaitingReply.get(serial) : undefined;
      if (fault) this.strike(fault, client);
      return !fault;
    });
  }
}
