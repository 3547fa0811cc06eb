/** What a VM tells the rest of the program, and what state keeps for later operations. */
import { seedMethod } from "../../seed";
import { SSH_PORT } from "./addresses";
import type { Inputs } from "./schema";
import type { Sight } from "./vm";
import { deviceFor, pathOf } from "./xml/disks";
import { devicesOf } from "./xml/edit";
import { type Holdings, holdingsOf, isRestartPending, type Ledger } from "./xml/ledger";
import { allMacs } from "./xml/nics";

/** What cannot be read back from the VM, so each operation hands it on. */
export interface Memory {
  /** The minion's private key, so that a reseed leaves it known to its master. */
  __minionKey?: string;
  /** The pieces of `extraXml` that libvirt rewrote as it took them. */
  __respelled?: number[];
  /** The VM has the seed of an update that then failed, and not the one that state's inputs describe. */
  __seedAhead?: boolean;
}

export interface Outputs extends Memory {
  name: string;
  state: string;
  ipAddress?: string;
  addresses: string[];
  macs: string[];
  diskPaths: string[];
  restartPending: boolean;
  minionPublicKey?: string;
  connection?: { host: string; port: number; user?: string; machineId: string };
  __holdings: Holdings;
  /** The VM has no disks or seed yet. */
  __building?: boolean;
}

export function memoryOf({ __minionKey, __respelled, __seedAhead }: Memory): Memory {
  return { __minionKey, __respelled, __seedAhead };
}

/** The program's first, in its order, and then those that others have added. */
export function macsOf({ defined }: Sight, ledger: Ledger): string[] {
  const all = allMacs(defined);
  return [...new Set([...ledger.macs.filter((mac) => all.includes(mac)), ...all])];
}

function diskPathsOf({ defined }: Sight, ledger: Ledger): string[] {
  const devices = [
    ...ledger.disks.flatMap((record) => deviceFor(defined, record) ?? []),
    ...devicesOf(defined, "disk"),
  ];
  return [...new Set(devices)]
    .flatMap((device) => pathOf(device) ?? [])
    .filter((path) => path !== ledger.drive);
}

export function outputsOf(
  uuid: string,
  sight: Sight,
  ledger: Ledger,
  inputs: Inputs,
  addresses: string[],
): Outputs {
  const [host] = addresses;
  const user = inputs.user ?? (seedMethod(inputs) === "qemu-nbd" ? "root" : undefined);
  return {
    name: sight.name,
    state: sight.state,
    ipAddress: host,
    addresses,
    macs: macsOf(sight, ledger),
    diskPaths: diskPathsOf(sight, ledger),
    restartPending: isRestartPending(sight.defined, sight.live),
    minionPublicKey: ledger.minionPublicKey,
    connection: host === undefined ? undefined : { host, port: SSH_PORT, user, machineId: uuid },
    __holdings: holdingsOf(ledger),
    __building: ledger.building || undefined,
  };
}
