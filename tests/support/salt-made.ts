import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { run } from "./child-process";
import { virsh, xmlFile } from "./virsh";

/** Defines and starts a VM as salt-formula-salt does: its disk is in a folder of its own, which is no pool. */
export async function madeBySalt(
  name: string,
  images: string,
  { memoryMiB, diskMiB, devices, vcpu = "<vcpu>1</vcpu>", rate = "" },
) {
  const disk = join(images, name, "system.qcow2");
  mkdirSync(join(images, name), { recursive: true });
  await run("qemu-img", "create", "-qf", "qcow2", disk, `${diskMiB}M`);
  const xml = `<domain type='qemu'>
    <name>${name}</name> ${vcpu} <memory unit='MiB'>${memoryMiB}</memory>
    <os><type>hvm</type><boot dev='hd'/></os> <features><acpi/></features>
    <devices>
      <disk type='file' device='disk'>
        <source file='${disk}'/> <target dev='vda' bus='virtio'/> <driver name='qemu' type='qcow2'/>
      </disk>
      ${devices}
      <serial type='pty'><target port='0'/></serial>
      <rng model='virtio'><backend model='random'>/dev/urandom</backend>${rate}</rng>
    </devices>
  </domain>`;
  await virsh("define", xmlFile(xml));
  await virsh("start", name);
  await virsh("autostart", name);
}
