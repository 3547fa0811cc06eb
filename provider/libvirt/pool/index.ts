/** `LibvirtPool`, whose id is its UUID. See docs/libvirt-pool.md. */
import { defineProvider } from "../../lifecycle/provider";
import { type Host, hostConnector } from "../host";
import { autoName } from "../names";
import { check } from "./check";
import { create } from "./create";
import { deletePool } from "./delete";
import { diff } from "./diff";
import { fields, outputs, schema } from "./fields";
import type { Inputs, InputsWithDefaults, Outputs } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Host, InputsWithDefaults>({
  noun: "pool",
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
  delete: deletePool,
  findMarked,
  findId,
});
