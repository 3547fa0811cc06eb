import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { LibvirtNetwork } from "../../../sdk";
import { keepsTheContract } from "../../support/contract";
import { otherHost, virsh } from "../../support/virsh";
import { idsNamed, newSubnet } from "./networks";

keepsTheContract(LibvirtNetwork, () => ({
  args: { mode: "isolated" },
  update: {
    args: { autostart: false },
    assertApplied: async (id) => assert.match(await virsh("net-info", id), /Active: +yes[^]*Autostart: +no/),
    drift: (id) => virsh("net-autostart", id),
  },
  replacement: { cidr: `${newSubnet()}.0/24` },
  badInput: { args: { mode: "natted" }, path: "mode" },
  secret: (value) => ({ cidr: `${newSubnet()}.0/24`, dnsDomain: pulumi.interpolate`${value}.test` }),
  failure: { args: { bridge: "lo" }, reason: /bridge interface lo/ },
  elsewhere: otherHost(),
  uniqueNames: true,
  service: { idsNamed, remove: (id) => virsh(`net-destroy ${id}; net-undefine ${id}`) },
}));
