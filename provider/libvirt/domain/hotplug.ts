/** Changes to a VM while it runs. */
import { done, pending, waitFor } from "../../lifecycle/wait";
import { ignoring, isLibvirtError, LibvirtError } from "../rpc";
import { dropNamed, renderXml, type XmlElement } from "../xml";
import { calls, LIVE, type Vm } from "./api";
import { hasLibvirt } from "./host-features";
import { devicesOf, macOf, pathOf } from "./xml/devices";

export interface LiveAction {
  /** It is called again, with `repeated`, if libvirt's reply is lost. */
  send(vm: Vm, repeated: boolean): Promise<unknown>;
  /** Whether libvirt's refusal only means that this takes a restart. */
  needsRestart?(error: LibvirtError): boolean;
  /** The first major version of libvirt that is asked. An older one takes a restart. */
  minLibvirt?: number;
  /** Whether the running VM shows the change, where libvirt may accept one and not make it. */
  isTaken?(live: XmlElement): boolean;
  /** What the guest has to do in answer, such as "resize its memory". */
  guest?: { task: string; isDone(live: XmlElement): boolean };
}

export interface LiveStep {
  action: LiveAction;
  undo?: LiveAction;
}

/** Opens a CD-ROM's tray that the guest has locked. */
const FORCE = 4;

/** Recognizes a device among those of its kind. */
type IsSame = (other: XmlElement) => boolean;

const byMacAndPath =
  (device: XmlElement): IsSame =>
  (other) =>
    macOf(other) === macOf(device) && pathOf(other) === pathOf(device);

function isPlugged(live: XmlElement | undefined, device: XmlElement, isSame: IsSame): boolean {
  return live !== undefined && devicesOf(live, device.name).some(isSame);
}

function without(device: XmlElement, ...names: string[]): string {
  const copy = structuredClone(device);
  dropNamed(copy, "backingStore", ...names);
  return renderXml(copy);
}

/** On a host without cgroups, older daemons crash when a folder is plugged in, and none says if it has them. */
const minLibvirtFor = ({ name }: XmlElement) => (name === "filesystem" ? 11 : undefined);

const attach = (device: XmlElement, isSame: IsSame): LiveAction => ({
  async send(vm, repeated) {
    if (repeated && isPlugged(await vm.live(), device, isSame)) return;
    // The same slot as in the definition keeps a NIC's name in the guest through its next boot.
    await vm.call(calls.attach, { xml: without(device, "boot", "alias"), flags: LIVE });
  },
  minLibvirt: minLibvirtFor(device),
  // libvirt has no code of its own for a slot that is taken, or that the running VM lacks.
  needsRestart: ({ reason }) => /\bPCI\b|already exists/.test(reason),
});

const detach = (device: XmlElement, isSame: IsSame): LiveAction => ({
  async send(vm) {
    if (!isPlugged(await vm.live(), device, isSame)) return;
    await vm
      .call(calls.detach, { xml: without(device, "boot"), flags: LIVE })
      .catch(ignoring("deviceMissing"));
  },
  minLibvirt: minLibvirtFor(device),
  needsRestart: () => true,
  guest: { task: `release its ${device.name}`, isDone: (live) => !isPlugged(live, device, isSame) },
});

export const plug = (device: XmlElement, isSame = byMacAndPath(device)): LiveStep => ({
  action: attach(device, isSame),
  undo: detach(device, isSame),
});
export const unplug = (device: XmlElement, isSame = byMacAndPath(device)): LiveStep => ({
  action: detach(device, isSame),
  undo: attach(device, isSame),
});

export function updateDevice(
  before: XmlElement,
  after: XmlElement,
  isTaken?: LiveAction["isTaken"],
): LiveStep {
  const flags = after.name === "disk" ? LIVE | FORCE : LIVE;
  const to = (device: XmlElement): LiveAction => ({
    send: (vm) => vm.call(calls.updateDevice, { xml: without(device), flags }),
  });
  return { action: { ...to(after), isTaken }, undo: to(before) };
}

/** Whether the guest does its part within `seconds`. */
function waitForGuest(vm: Vm, guest: NonNullable<LiveAction["guest"]>, seconds: number): Promise<boolean> {
  const deadline = performance.now() + seconds * 1000;
  const poll = () => vm.live().then((live) => live === undefined || guest.isDone(live));
  const progress = (isDone: boolean) =>
    isDone || performance.now() >= deadline ? done() : pending(`waiting for the guest to ${guest.task}`);
  return waitFor(poll, progress, vm.operation);
}

/**
 * @param seconds How long the guest gets, where it has a say.
 * @returns `false` if this takes a restart after all. A change that would fail at the next boot too is an error.
 */
export async function applyLive(vm: Vm, action: LiveAction, seconds: number): Promise<boolean> {
  if (action.minLibvirt && !(await hasLibvirt(vm.host, action.minLibvirt))) return false;
  try {
    await vm.host.retryOnLostReply((repeated) => action.send(vm, repeated));
    const live = action.isTaken && (await vm.live());
    if (live && !action.isTaken?.(live)) return false;
    return !action.guest || (await waitForGuest(vm, action.guest, seconds));
  } catch (error) {
    if (error instanceof LibvirtError && action.needsRestart?.(error)) return false;
    if (isLibvirtError(error, "operationUnsupported", "configUnsupported", "noSupport")) return false;
    throw error;
  }
}
