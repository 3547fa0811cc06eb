/** A proxy in front of the lab's libvirtd. It reads no more of a message than its header. */
import { connect, createServer, type Server, type Socket } from "node:net";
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
  /** The hosts, as `listen` names them, that cannot be reached. */
  readonly cut = new Set<string>();
  private readonly clients = new Map<Socket, string>();
  private readonly servers: Server[] = [];

  static async start() {
    const tap = new LibvirtTap();
    tap.env.LIBVIRT_DEFAULT_URI = await tap.listen(labSetting("LIBVIRT_DEFAULT_URI"));
    return tap;
  }

  /** Returns a URI that reaches the daemon through this proxy. */
  async listen(uri: string, host = "") {
    const daemon = new URL(uri).searchParams.get("socket")!;
    const server = createServer((client) =>
      this.cut.has(host) ? client.destroy() : this.pass(client, daemon, host),
    );
    const path = join(scratchFolder(), "libvirt-sock");
    this.servers.push(server);
    await untilEvent("the proxy listens", server.listen(path), "listening");
    return `qemu+unix:///system?socket=${path}`;
  }

  hangUp(host?: string) {
    for (const [client, reaches] of this.clients) if ((host ?? reaches) === reaches) client.destroy();
  }

  close() {
    this.hangUp();
    for (const server of this.servers) server.close();
  }

  protected faultAt(_host: string, procedure: number, isData: boolean) {
    return this.faultFor(`${isData ? "data for procedure" : "procedure"} ${procedure}`);
  }

  private pass(client: Socket, socket: string, host: string) {
    const daemon = connect(socket);
    this.clients.set(client, host);
    client.on("close", () => this.clients.delete(client));
    const awaitingReply = new Map<number, Fault>();
    eachMessage(client, daemon, ({ procedure, type, serial }) => {
      const fault = this.faultAt(host, procedure, type !== CALL);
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
