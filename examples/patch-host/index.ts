// Three nodes on two hosts, either of which can be patched while they run. Set it up:
//
//   pulumi config set --path hosts.kvm1 qemu+ssh://kvm1.example.org/system
//   pulumi config set --path hosts.kvm2 qemu+ssh://kvm2.example.org/system
//   pulumi config set image https://images.example.org/debian-13.qcow2
//   pulumi config set bridge br0
//   pulumi up
//
// Then patch kvm1:
//
//   pulumi config set --path 'drain[0]' kvm1 && pulumi up   # its nodes move to kvm2, one at a time
//   ssh kvm1.example.org 'apt-get -y upgrade && reboot'
//   pulumi config rm drain && pulumi up                     # db1 goes back, and the others stay
import * as pulumi from "@pulumi/pulumi";
import { LibvirtCluster } from "pulumi-private-cloud";

const config = new pulumi.Config();

export const { inventory } = new LibvirtCluster("infra", {
  domain: config.get("domain") ?? "example.org",
  hosts: config.requireObject("hosts"),
  // Only needed where the hosts cannot reach each other by their own names.
  migrationAddresses: config.getObject("migrationAddresses"),
  drain: config.getObject("drain"),
  rollout: { maxUnavailable: 1 },
  defaults: {
    image: config.require("image"),
    memoryMiB: config.getNumber("memoryMiB") ?? 1024,
    // A guest keeps its address through a move only on a network that both hosts are on.
    nics: [{ bridge: config.require("bridge") }],
  },
  nodes: {
    db1: { host: "kvm1" },
    // The cluster chooses a host for these.
    web1: {},
    web2: {},
  },
});
