/** What a VM tells the rest of the program. */
import { defaultUser } from "../../seed";
import { deviceFor } from "./disks/xml";
import { type Inputs, type Outputs, STORED } from "./fields";
import { managedDevices } from "./metadata";
import { macsOf } from "./nics";
import type { FoundVm } from "./plan";
import { isRestartPending, SSH_PORT } from "./status";
import { devicesOf, pathOf } from "./xml/devices";

export function connectionTo(machineId: string, host: string, inputs: Inputs): Outputs["connection"] {
  const user = inputs.user ?? defaultUser(inputs);
  return { host, port: SSH_PORT, ...(user !== undefined && { user }), machineId };
}

export function outputsOf({ vm, info, metadata }: FoundVm, inputs: Inputs, addresses: string[]): Outputs {
  const { name, state, defined } = info;
  const [host] = addresses;
  const listed = metadata.disks.flatMap((record) => deviceFor(defined, record) ?? []);
  const disks = [...new Set([...listed, ...devicesOf(defined, "disk")])];
  return {
    name,
    state,
    ipAddress: host,
    addresses,
    macs: macsOf(defined, metadata.macs),
    diskPaths: disks.flatMap((disk) => pathOf(disk) ?? []).filter((path) => path !== metadata.drive),
    restartPending: isRestartPending(info),
    minionPublicKey: metadata.minionPublicKey,
    connection: host === undefined ? undefined : connectionTo(vm.uuid, host, inputs),
    [STORED.managed]: managedDevices(metadata),
    [STORED.incomplete]: metadata.incomplete || undefined,
  };
}
