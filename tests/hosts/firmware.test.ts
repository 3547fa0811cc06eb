import assert from "node:assert/strict";
import { attributeAt, parseXml, textAt } from "../../provider/libvirt/xml";
import { assertSettled, IDLE, useDomains } from "../support/domains";
import { uri, useStockHost, virsh } from "./stock-host";

const ovmf = (name: string) => `/usr/share/OVMF/OVMF_${name}.fd`;

/** Each `loader`, with the file that the VM must then run and whether it has Secure Boot. */
const LOADERS = [
  [{ path: ovmf("CODE_4M.secboot") }, "CODE_4M.secboot", true],
  [{ path: ovmf("CODE_4M") }, "CODE_4M", false],
  [{ path: ovmf("CODE_4M.ms"), secure: true }, "CODE_4M.ms", true],
  [{ path: ovmf("CODE_4M.ms"), secure: false }, "CODE_4M.ms", false],
  [{ secure: true }, "CODE_4M.ms", true],
  [undefined, "CODE_4M", false],
] as const;

describe("firmware on the stock host, whose libvirt fills in what it knows of a file", () => {
  useStockHost();
  const vm = useDomains()();

  for (const [loader, file, secure] of LOADERS) {
    it(`runs with ${JSON.stringify(loader) ?? "no loader"}, and shows no drift`, async () => {
      const args = { ...IDLE, uri, firmware: "efi", loader };
      await vm.up(args);
      const live = parseXml(await virsh("dumpxml", vm.id));
      assert.equal(textAt(live, "os/loader"), ovmf(file));
      assert.equal(attributeAt(live, "os/loader", "secure") === "yes", secure);
      await assertSettled(vm, args);
    });
  }
});
