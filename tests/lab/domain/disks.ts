/** What the tests of a VM's disks share. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../support/child-process";
import { scratchFolder } from "../../support/scratch";
import { imageInfo, virsh } from "../../support/virsh";

export const MIB = 2 ** 20;
export const sizeOf = async (path: string) => (await imageInfo(path))["virtual-size"];
export const write = (path: string, byte: number) =>
  run("qemu-io", "-f", "qcow2", "-c", `write -P ${byte} 0 4k`, path);
export const assertHolds = (path: string, byte: number) =>
  run("qemu-io", "-U", "-r", "-f", "qcow2", "-c", `read -P ${byte} 0 4k`, path);

export async function contentOf(path: string) {
  const copy = join(scratchFolder(), "raw");
  await run("qemu-img", "convert", "-U", "-O", "raw", path, copy);
  return readFileSync(copy);
}

/** Volumes that a test leaves on purpose, which are deleted after the suite's VMs. */
export function useLeftovers() {
  const leftovers: string[] = [];
  after(async () => {
    for (const path of leftovers) await virsh("vol-delete", path);
  });
  return leftovers;
}
