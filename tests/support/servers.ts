import type { AddressInfo, Server } from "node:net";
import { untilEvent } from "./wait";

const usedPorts = new Set<number>();

/**
 * Listens on loopback, at a port that this process has not had before: the providers remember logins and
 * downloads by their URL, so an earlier server's would be taken for this one's.
 */
export async function listen(server: Server): Promise<number> {
  await untilEvent("the test's server listens", server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  if (usedPorts.has(port)) return listen(server.close());
  usedPorts.add(port);
  return port;
}
