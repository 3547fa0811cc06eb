import assert from "node:assert/strict";
import { seedDrive } from "../../../provider/seed";
import { withStaticAddresses } from "../../../provider/seed/static-addresses";
import { MACS, useCloudInit } from "./readers";

const V4 = { ip: "10.0.0.5/22", gateway: "10.0.0.1", dns: ["10.0.0.2", "10.0.0.3"] };
const V6 = { ip: "2001:DB8::5/64", gateway: "fe80::1", dns: ["2001:db8::2"] };

describe("static addresses", () => {
  const { read, renderNetwork } = useCloudInit();

  for (const datasource of ["configdrive", "nocloud"] as const) {
    const rendered = async (nics) =>
      renderNetwork((await read(withStaticAddresses({ cloudInit: { datasource } }, nics, MACS))).network);

    it(`reach each of cloud-init's network renderers from ${datasource}`, async () => {
      for (const [renderer, text] of Object.entries<string>(await rendered([V4, V6]))) {
        const wanted = [
          /10\.0\.0\.5\/22/,
          /2001:db8::5\/64/i,
          /(gateway|via|route|gw).*10\.0\.0\.1\b/i,
          /fe80::1/,
        ];
        for (const pattern of [...wanted, /10\.0\.0\.3/, /2001:db8::2/])
          assert.match(text, pattern, `${renderer}: ${pattern} in\n${text}`);
        assert.doesNotMatch(text, /inet dhcp|dhcp4: true|DHCP=(ipv4|yes)/, renderer);
      }
    });

    it(`leave the first NIC its DHCP with ${datasource}`, async () => {
      const { eni } = await rendered([{}, { ip: V4.ip }]);
      assert.match(eni, /iface eth0 inet dhcp[^]*iface eth1 inet static\s+address 10\.0\.0\.5\/22/);
      assert.doesNotMatch(eni, /gateway|route/);
      // A `route` command would need net-tools.
      assert.match((await rendered([V4])).eni, /^ +gateway 10\.0\.0\.1$/m);
    });
  }

  it("are files in Ignition's config, with a keyfile that only root can read", () => {
    const drive = seedDrive(withStaticAddresses({ seed: "ignition" }, [V4], MACS), {
      name: "a",
      instanceId: "a",
      macs: MACS,
    });
    const { files } = JSON.parse(drive!.toString()).storage;
    const [keyfile, networkd] = [".nmconnection", ".network"].map((end) =>
      files.find(({ path }) => path.endsWith(end)),
    );
    const textOf = ({ contents }) => Buffer.from(contents.source.split(",")[1], "base64").toString();
    assert.equal(keyfile.mode, 0o600);
    assert.match(
      textOf(keyfile),
      /mac-address=52:54:00:12:34:56\n\[ipv4\]\nmethod=manual\naddress1=10.0.0.5\/22,10.0.0.1\n/,
    );
    assert.match(
      textOf(networkd),
      /MACAddress=52:54:00:12:34:56\n[^]*Address=10.0.0.5\/22\nGateway=10.0.0.1\n/,
    );
  });
});
