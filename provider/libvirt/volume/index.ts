/** `LibvirtVolume`, whose id is its path. See docs/libvirt-volume.md. */
import { defineProvider } from "../../lifecycle/provider";
import { type Host, hostConnector } from "../host";
import { autoName } from "../names";
import { check } from "./check";
import { create } from "./create";
import { deleteVolume } from "./delete";
import { diff } from "./diff";
import { fields, outputs, schema } from "./fields";
import type { Inputs, InputsWithDefaults, Outputs } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Host, InputsWithDefaults>({
  noun: "volume",
  fields,
  schema,
  outputs,
  connector: hostConnector(),
  autoName,
  reusesIds: true,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteVolume,
  findMarked,
  findId,
});
