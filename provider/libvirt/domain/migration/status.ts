/** Which of two hosts has a VM. */
import { isDeepStrictEqual } from "node:util";
import type { End, Location } from "../../../lifecycle/definition";
import type { State, VmInfo } from "../api";
import { type MoveRecord, NAMESPACE, readRecord } from "./record";

/** What one host has under the VM's UUID. Without a `state` it has nothing. */
export interface Found {
  location: Location;
  state?: State;
  record?: MoveRecord;
}

const otherEnd = (end: End): End => (end === "source" ? "target" : "source");
const isActive = ({ state = "shutoff" }: Found) => state !== "shutoff";

/** Whether the host's own record leaves it open that another host has the VM. */
const mayHaveLeft = ({ state, record }: Found): boolean =>
  record !== undefined && record.phase !== "arrived" && !(record.phase === "outgoing" && state === "running");

function unfinishedMoveError(name: string, { location }: Found, record: MoveRecord, why: string): Error {
  const { phase, otherHost } = record;
  const forget = `virsh metadata ${name} ${NAMESPACE} --config --remove`;
  return new Error(
    `A move of this VM between ${location.label} and ${otherHost.label} is unfinished. ${why}\n` +
      "Run `pulumi up` while both can be reached, with the uri of the host that the VM was moving to." +
      (phase === "outgoing" || phase === "arrived"
        ? ` If ${otherHost.label} has gone for good, keep the VM on the other host by running \`${forget}\` there.`
        : ""),
  );
}

export const NOT_IN_JOURNAL = "The journal on this machine has no entry for the move.";

/** A placeholder has no disks, which must not be read as drift. */
export function refusePlaceholder(location: Location, { name, defined }: VmInfo): void {
  const record = readRecord(defined);
  if (record?.phase === "incoming" || record?.phase === "departed")
    throw unfinishedMoveError(name, { location }, record, NOT_IN_JOURNAL);
}

function onBothHostsError(name: string, source: Found, target: Found): Error {
  const [one, other] = [source, target].map(({ location, state }) => `${location.label} (${state})`);
  return new Error(
    `The VM is on both ${one} and ${other}, and it cannot be told which has its latest data. Nothing was ` +
      `changed. On the host whose copy is out of date, stop it and run \`virsh undefine --keep-nvram ${name}\`.`,
  );
}

function holderIfBothAnswer(name: string, found: Record<End, Found>): End {
  const { source, target } = found;
  for (const end of ["source", "target"] as const) {
    const [here, there] = [found[end], found[otherEnd(end)]];
    const { record } = here;
    if (record && !isDeepStrictEqual(record.otherHost.key, there.location.key))
      throw unfinishedMoveError(name, here, record, `${there.location.label} has no part in it.`);
  }
  // A program that goes back to the old host turns the ends around.
  for (const end of ["target", "source"] as const) {
    const [here, there] = [found[end], found[otherEnd(end)]];
    if (here.record?.phase === "incoming") return otherEnd(end);
    if (here.record?.phase === "departed" && there.state) return otherEnd(end);
    if (here.record?.phase !== "arrived") continue;
    if (!there.state || (there.record?.id === here.record.id && there.state !== "running")) return end;
    throw onBothHostsError(name, source, target);
  }
  if (!source.state || !target.state) return target.state ? "target" : "source";
  // `virsh migrate` leaves the old definition unless it is told otherwise.
  if (isActive(target) && !isActive(source)) return "target";
  throw onBothHostsError(name, source, target);
}

/** It is `"source"` where neither host has the VM. Throws if that cannot be told. */
export function holderOf(name: string, { source, target }: Record<End, Found | Error>): End {
  if (source instanceof Error) {
    if (target instanceof Error) throw source;
    const { state, record } = target;
    if (!state || record?.phase === "incoming") return "source";
    if (record) throw unfinishedMoveError(name, target, record, source.message);
    if (isActive(target)) return "target";
    throw new Error(
      `${source.message}\nThe VM is also defined on ${target.location.label}, where it is off, and may be out of ` +
        "date. If that is the one to keep, start it there.",
    );
  }
  if (!(target instanceof Error)) return holderIfBothAnswer(name, { source, target });
  if (source.record && mayHaveLeft(source))
    throw unfinishedMoveError(name, source, source.record, target.message);
  if (!source.state) throw target;
  return "source";
}
