import assert from "node:assert/strict";
import { type AddressInfo, createServer } from "node:net";
import { hasSshBanner, usableAddresses } from "../../../provider/libvirt/domain/addresses";
import { listen } from "../../support/servers";

const nic = (name: string, mac: string | undefined, ...all: string[]) => ({
  name,
  mac,
  addresses: all.map((address) => ({ address, type: 0, prefix: 24 })),
});

describe("a guest's addresses", () => {
  it("have IPv4 first, then the order of the NICs, and nothing local", () => {
    const reported = [
      nic("lo", "00:00:00:00:00:00", "127.0.0.1", "::1"),
      nic("docker0", "02:42:00:00:00:01", "172.17.0.1"),
      nic("eth1", "52:54:00:00:00:0B", "fe80::1", "2001:db8::2", "192.0.2.2"),
      nic("eth0", "52:54:00:00:00:0a", "169.254.0.9", "fe80::2%eth0", "2001:db8::1", "192.0.2.1"),
    ];
    assert.deepEqual(usableAddresses(reported, ["52:54:00:00:00:0a", "52:54:00:00:00:0b"]), [
      "192.0.2.1",
      "192.0.2.2",
      "2001:db8::1",
      "2001:db8::2",
    ]);
  });

  it("include those of a bond with a MAC of its own", () => {
    assert.deepEqual(
      usableAddresses([nic("bond0", "aa:00:00:00:00:01", "192.0.2.3")], ["52:54:00:00:00:0a"]),
      ["192.0.2.3"],
    );
  });
});

describe("an SSH server's banner", () => {
  async function heardFrom(greeting: string) {
    const server = createServer((socket) => socket.on("error", () => undefined).end(greeting));
    await listen(server);
    const { port } = server.address() as AddressInfo;
    return hasSshBanner("127.0.0.1", port, new AbortController().signal).finally(() => server.close());
  }

  it("is heard, also after other lines", async () => {
    assert.equal(await heardFrom("SSH-2.0-OpenSSH_9.2\r\n"), true);
    assert.equal(await heardFrom("Authorised use only\r\nSSH-2.0-x\r\n"), true);
  });

  it("is not an open port that says nothing, or something else", async () => {
    assert.equal(await heardFrom(""), false);
    assert.equal(await heardFrom("220 not SSH-2.0\r\n"), false);
  });
});
