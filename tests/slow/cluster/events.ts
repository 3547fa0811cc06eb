import { spawn } from "node:child_process";
import { labSetting, uniqueName } from "../../support/scratch";
import { bareVm } from "../../support/virsh";
import { until } from "../../support/wait";

/** What libvirt reports of the VMs in a DNS domain while `work` runs, in order, such as `web1 Stopped`. */
export async function eventsDuring(domain: string, work: () => Promise<unknown>) {
  const words = ["-c", labSetting("LIBVIRT_DEFAULT_URI"), "event", "--loop", "--event=lifecycle"];
  const listener = spawn("stdbuf", ["-oL", "virsh", ...words]);
  let printed = "";
  listener.stdout.on("data", (chunk) => (printed += chunk));
  async function catchUp() {
    const name = uniqueName("marker");
    await until("virsh reports events", async () => {
      await (
        await bareVm(name, "", "defined")
      )();
      return printed.includes(name);
    });
  }
  try {
    await catchUp();
    await work();
    await catchUp();
  } finally {
    listener.kill();
  }
  const pattern = new RegExp(`'(\\w+)\\.${domain}': (Started|Stopped)`, "g");
  return [...printed.matchAll(pattern)].map(([, node, event]) => `${node} ${event}`);
}
