/** Changes to a VM while it runs. */
import { done, pending, waitFor } from "../../lifecycle/wait";
import { ignoring, isLibvirtError, LibvirtError } from "../rpc";
import { dropNamed, renderXml, type XmlElement } from "../xml";
import { calls, LIVE, type Vm } from "./api";
import { pathOf } from "./disks/xml";
import { macOf } from "./nics";
import { devicesOf } from "./xml/devices";
import type { LiveAction } from "./xml/mapping";
import { currentKiB } from "./xml/memory";

/** Opens a CD-ROM's tray that the guest has locked. */
const FORCE = 4;

function isPlugged(live: XmlElement | undefined, device: XmlElement): boolean {
  const isSame = (other: XmlElement) => macOf(other) === macOf(device) && pathOf(other) === pathOf(device);
  return live !== undefined && devicesOf(live, device.name).some(isSame);
}

function without(device: XmlElement, ...names: string[]): string {
  const copy = structuredClone(device);
  dropNamed(copy, ...names);
  return renderXml(copy);
}

function bitmapOf(cpus: number[]): Buffer {
  const map = Buffer.alloc((Math.max(...cpus) >> 3) + 1);
  for (const cpu of cpus) map[cpu >> 3] = (map[cpu >> 3] ?? 0) | (1 << (cpu & 7));
  return map;
}

/** Whether the guest does its part within `seconds`. */
async function waitForGuest(vm: Vm, status: string, seconds: number, isDone: (live: XmlElement) => boolean) {
  const deadline = performance.now() + seconds * 1000;
  const poll = () => vm.live().then((live) => live === undefined || isDone(live));
  const progress = (finished: boolean) =>
    finished || performance.now() >= deadline ? done() : pending(status);
  return waitFor(poll, progress, vm.operation);
}

async function attach(vm: Vm, device: XmlElement): Promise<boolean> {
  // The same slot as in the definition keeps a NIC's name in the guest through its next boot.
  const xml = without(device, "boot", "alias", "backingStore");
  try {
    await vm.host.call(calls.attach, { domain: vm.ref, xml, flags: LIVE });
    return true;
  } catch (error) {
    // libvirt has no code of its own for a slot that is taken, or that the running VM lacks.
    if (error instanceof LibvirtError && /\bPCI\b|already exists/.test(error.reason)) return false;
    throw error;
  }
}

async function act(vm: Vm, action: LiveAction, seconds: number, repeated: boolean): Promise<boolean> {
  const { host, ref: domain } = vm;
  switch (action.kind) {
    case "attach":
      return (repeated && isPlugged(await vm.live(), action.device)) || attach(vm, action.device);
    case "detach": {
      const { device } = action;
      const xml = without(device, "boot", "backingStore");
      if (isPlugged(await vm.live(), device)) {
        await host.call(calls.detach, { domain, xml, flags: LIVE }).catch(ignoring("deviceMissing"));
      }
      const status = `waiting for the guest to release its ${device.name}`;
      return waitForGuest(vm, status, seconds, (live) => !isPlugged(live, device));
    }
    case "update": {
      const flags = action.device.name === "disk" ? LIVE | FORCE : LIVE;
      await host.call(calls.updateDevice, { domain, xml: without(action.device, "backingStore"), flags });
      return true;
    }
    case "memory":
      await host.call(calls.setMemory, { domain, kib: action.kib, flags: LIVE });
      return waitForGuest(
        vm,
        "waiting for the guest to resize its memory",
        seconds,
        (live) => currentKiB(live) === action.kib,
      );
    case "vcpus":
      await host.call(calls.setVcpus, { domain, count: action.count, flags: LIVE });
      return true;
    case "pin": {
      const cpus = bitmapOf(action.cpus);
      await host.call(calls.pinEmulator, { domain, cpus, flags: LIVE });
      for (let vcpu = 0; vcpu < action.vcpus; vcpu++)
        await host.call(calls.pinVcpu, { domain, vcpu, cpus, flags: LIVE });
      return true;
    }
  }
}

/**
 * @param seconds How long the guest gets, where it has a say.
 * @returns `false` if this takes a restart after all. A change that would fail at the next boot too is an error.
 */
export async function applyLive(vm: Vm, action: LiveAction, seconds: number): Promise<boolean> {
  try {
    return await vm.host.retryOnLostReply((repeated) => act(vm, action, seconds, repeated));
  } catch (error) {
    const unsupported = isLibvirtError(error, "operationUnsupported", "configUnsupported", "noSupport");
    const isRefusedRemoval = action.kind === "detach" && error instanceof LibvirtError;
    if (unsupported || isRefusedRemoval) return false;
    throw error;
  }
}
