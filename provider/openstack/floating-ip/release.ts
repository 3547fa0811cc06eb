/** What becomes of the floating IPs that were allocated for a device. */
import type { Context } from "../../lifecycle/definition";
import { path } from "../service";
import type { Session } from "../session";
import { allocatedFor, type Device, isIdle } from "./api";

/** Releases what was allocated for the device and is idle. One that now serves another port stays. */
export async function releaseFloatingIps(
  context: Context<Session>,
  deviceId: string,
  keptId?: string,
): Promise<void> {
  const neutron = context.session.service("network");
  for (const address of await allocatedFor(context.session, deviceId)) {
    const { id, port_id, floating_ip_address } = address;
    if (id === keptId) continue;
    const use = port_id ? `was moved to the port ${port_id}` : "now forwards ports";
    if (isIdle(address)) await neutron.delete(path`/floatingips/${id}`);
    else context.warn(`The floating IP ${floating_ip_address} ${use}, and is not released.`);
  }
}

/** For a refresh that finds the device gone: it changes nothing, and is the last that Pulumi hears of the device. */
export async function warnOfFloatingIps(
  context: Context<Session>,
  { noun, id }: Pick<Device, "noun" | "id">,
): Promise<void> {
  for (const { floating_ip_address: address } of await allocatedFor(context.session, id)) {
    context.warn(
      `The ${noun} has gone, but the floating IP that was allocated for it has not. Release it with ` +
        `\`openstack floating ip delete ${address}\`, or keep it by setting floatingIp.address.`,
    );
  }
}
