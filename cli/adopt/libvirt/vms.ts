import { provider } from "../../../provider/libvirt/domain";
import { calls } from "../../../provider/libvirt/domain/api";
import { allDevices } from "../../../provider/libvirt/domain/xml/devices";
import type { Host } from "../../../provider/libvirt/host";
import { ignoring } from "../../../provider/libvirt/rpc";
import { elementsIn } from "../../../provider/libvirt/xml";
import { CannotAdopt, type Description, type Kind } from "../kind";
import { type DefinedVm, definedVms } from "./definitions";
import { devicesAsInputs, nameOfDevice } from "./vm-devices";
import { settingsOf } from "./vm-settings";

/** What the settings express, and what every VM has. */
const USUAL_ELEMENTS = new Set(
  (
    "name uuid metadata memory currentMemory vcpu resource os features cpu clock pm on_poweroff on_reboot on_crash " +
    "devices emulator controller input audio video memballoon serial console rng"
  ).split(" "),
);

async function describe({ vm, defined, metadata }: DefinedVm): Promise<Description> {
  const asked = [vm.state(), vm.call(calls.autostart, {}), vm.call(calls.isPersistent, {})] as const;
  const answers = await Promise.all(asked).catch(ignoring("noDomain"));
  if (!answers) throw new CannotAdopt("it has just been deleted");
  const [state, { autostart }, { persistent }] = answers;
  if (!persistent) throw new CannotAdopt("it is transient, and goes when it stops");
  if (metadata?.incomplete) throw new CannotAdopt("its disks were never made");

  const { capabilities } = vm.host;
  const devices = devicesAsInputs(defined, capabilities, metadata === undefined);
  const { inputs: settings, unmanaged } = settingsOf(defined, capabilities, Object.keys(devices.inputs));
  if (state !== "running" && state !== "shutoff") unmanaged.push(`its state, which is ${state}`);
  const others = [...elementsIn(defined), ...allDevices(defined)].filter(
    // A recent libvirt lists the watchdog that is part of a q35 machine.
    (one) => !USUAL_ELEMENTS.has(one.name) && !devices.expressed.has(one) && one.attributes.model !== "itco",
  );
  return {
    inputs: { name: vm.ref.name, ...settings, ...devices.inputs, running: state !== "shutoff", autostart },
    unmanaged: [...unmanaged, ...new Set(others.map(nameOfDevice))],
  };
}

export const vms: Kind<Host> = {
  name: "vm",
  className: "LibvirtDomain",
  definition: provider.definition,
  reachedBy: "uri",
  isExact: true,
  async list({ session: host }) {
    return (await definedVms(host)).map((one) => ({
      id: one.vm.uuid,
      name: one.vm.ref.name,
      marked: one.metadata !== undefined,
      describe: () => describe(one),
    }));
  },
};
