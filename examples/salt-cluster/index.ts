// Manages the VMs of control.sls. Say where its hosts and images are:
//
//   pulumi config set --path hosts.kvm1 qemu+ssh://kvm1.example.org/system
//   pulumi config set --path hosts.kvm2 qemu+ssh://kvm2.example.org/system
//   pulumi config set images /srv/salt/images
import * as pulumi from "@pulumi/pulumi";
import { LibvirtCluster } from "pulumi-private-cloud";
import { readControlPillar } from "pulumi-private-cloud/salt";

const config = new pulumi.Config();
const clusters = readControlPillar("control.sls", {
  hosts: config.requireObject("hosts"),
  images: { "salt://images/": config.require("images") },
  parameters: config.getObject("parameters"),
  nodes: config.getObject("nodes"),
  importExisting: config.getBoolean("importExisting"),
});

export const { inventory } = new LibvirtCluster("infra", clusters.infra!);
