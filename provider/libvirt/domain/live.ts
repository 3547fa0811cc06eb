/** Changes to a VM while it runs. */
import { done, pending, waitFor } from "../../lifecycle/wait";
import { persistently } from "../host";
import { ignoring, isLibvirtError, LibvirtError } from "../rpc";
import { renderXml, type XmlElement } from "../xml";
import { calls, LIVE } from "./procedures";
import type { Vm } from "./vm";
import { currentMemoryKiB } from "./xml/compute";
import { pathOf } from "./xml/disks";
import { devicesOf, dropNamed } from "./xml/edit";
import { macOf } from "./xml/nics";
import type { Action } from "./xml/part";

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
async function follows(vm: Vm, status: string, seconds: number, holds: (live: XmlElement) => boolean) {
  const deadline = performance.now() + seconds * 1000;
  const look = () => vm.live().then((live) => live === undefined || holds(live));
  return waitFor(
    look,
    (held) => (held || performance.now() >= deadline ? done() : pending(status)),
    vm.operation,
  );
}

async function attach(vm: Vm, device: XmlElement): Promise<boolean> {
  const plug = (xml: string) => vm.host.call(calls.attach, { domain: vm.ref, xml, flags: LIVE });
  try {
    // The same slot as in the definition keeps a NIC's name in the guest through its next boot.
    await plug(without(device, "boot", "alias", "backingStore"));
  } catch (error) {
    if (!(error instanceof LibvirtError)) throw error;
    // libvirt has no code of its own for a slot that is taken, or that the running VM lacks.
    if (/\bPCI\b|already exists/.test(error.reason)) return false;
    throw error;
  }
  return true;
}

async function act(vm: Vm, action: Action, patience: number, repeated: boolean): Promise<boolean> {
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
      return follows(vm, status, patience, (live) => !isPlugged(live, device));
    }
    case "update": {
      const flags = action.device.name === "disk" ? LIVE | FORCE : LIVE;
      await host.call(calls.updateDevice, { domain, xml: without(action.device, "backingStore"), flags });
      return true;
    }
    case "memory":
      await host.call(calls.setMemory, { domain, kib: action.kib, flags: LIVE });
      return follows(
        vm,
        "waiting for the guest to resize its memory",
        patience,
        (live) => currentMemoryKiB(live) === action.kib,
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
 * @param patience How many seconds the guest gets, where it has a say.
 * @returns `false` if this takes a restart after all. A change that would fail at the next boot too is an error.
 */
export async function applyLive(vm: Vm, action: Action, patience: number): Promise<boolean> {
  try {
    return await persistently((repeated) => act(vm, action, patience, repeated));
  } catch (error) {
    const unsupported = isLibvirtError(error, "operationUnsupported", "configUnsupported", "noSupport");
    const isRefusedRemoval = action.kind === "detach" && error instanceof LibvirtError;
    if (unsupported || isRefusedRemoval) return false;
    throw error;
  }
}
