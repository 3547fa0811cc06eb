/** `LibvirtNetwork`, whose id is its UUID. See docs/libvirt-network.md. */
import { defineProvider } from "../../lifecycle/provider";
import { type Host, hostConnector } from "../host";
import { autoName } from "../names";
import { check } from "./check";
import { create } from "./create";
import { deleteNetwork } from "./delete";
import { diff } from "./diff";
import { fields, outputs, schema } from "./fields";
import type { Inputs, InputsWithDefaults, Outputs } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Host, InputsWithDefaults>({
  noun: "network",
  fields,
  schema,
  outputs,
  connector: hostConnector(),
  autoName,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteNetwork,
  findMarked,
  findId,
});
