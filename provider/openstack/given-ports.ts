/** A port that the program gives outlives its server or container, and would keep the floating IP that we put on it. */
import { allocatedFor, type Device, disassociate, floatingIpsOn } from "./floating-ip";
import type { Port } from "./lookups";
import { path } from "./service";
import type { Session } from "./session";

/** Takes the device's floating IP off those of its former ports that nothing uses now. */
export async function takeFloatingIpOff(
  session: Session,
  { id: deviceId, floatingIpId }: Pick<Device, "id" | "floatingIpId">,
  portIds: string[],
): Promise<void> {
  const own = [floatingIpId, ...(await allocatedFor(session, deviceId)).map(({ id }) => id)];
  const ports = own.some(Boolean) ? [...new Set(portIds)].map((id) => ({ id })) : [];
  for (const address of await floatingIpsOn(session, ports)) {
    if (!own.includes(address.id) || !address.port_id) continue;
    const found = await session.service("network").find<{ port: Port }>(path`/ports/${address.port_id}`);
    if (found?.port.device_id === "") await disassociate(session, address);
  }
}
