import * as pulumi from "@pulumi/pulumi";
import { LibvirtDomain } from "pulumi-private-cloud";

const config = new pulumi.Config();
const machine = {
  disks: [{ name: "system", image: config.require("image") }],
  nics: [{ network: "default" }],
  running: config.getBoolean("running") ?? true,
};

const id = "web.example.org";

// libvirt's DNS knows each guest of a network by its hostname, so the minion finds the master as "salt".
const web = new LibvirtDomain("web", {
  ...machine,
  hostname: id,
  saltMinion: { master: "salt", config: { grains: { roles: ["web"] } } },
});

// A master has accepted a minion once it holds the public key under the minion's id.
new LibvirtDomain("master", {
  ...machine,
  hostname: "salt",
  files: [{ path: `/etc/salt/pki/master/minions/${id}`, content: web.minionPublicKey }],
  cloudInit: {
    userData: {
      runcmd: [
        "curl -fsSL -o /root/bootstrap-salt.sh https://github.com/saltstack/salt-bootstrap/releases/latest/download/bootstrap-salt.sh",
        "sh /root/bootstrap-salt.sh -M -N stable",
      ],
    },
  },
  // When a minion is added or rebuilt, the master restarts to take the new key, and keeps its disk.
  onSeedChange: "reseed",
});

export const minionPublicKey = web.minionPublicKey;
