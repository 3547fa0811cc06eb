import { once } from "node:events";
import type { Socket } from "node:net";
import { messageOf } from "../../lifecycle/errors";
import type { Channel } from "../rpc/connection";

export function channelOver(socket: Socket): Channel {
  return {
    input: socket,
    output: socket,
    closed: new Promise((resolve) => {
      socket.on("error", (error) => resolve(messageOf(error)));
      socket.on("close", () => resolve("the other end closed the connection"));
    }),
    setRef: (ref) => void (ref ? socket.ref() : socket.unref()),
    destroy: () => void socket.destroy(),
  };
}

/** Waits for an event of a socket that is being opened, and closes the socket if it does not come. */
export async function untilOpen(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw signal.aborted ? signal.reason : error;
  }
}
