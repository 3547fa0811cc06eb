/** `HeatStackSnapshot`. See docs/heat-stack-snapshot.md. */
import { defineProvider } from "../../lifecycle/provider";
import type { Session } from "../../openstack";
import { connector } from "../context";
import { check } from "./check";
import { create, findMarked } from "./create";
import { deleteSnapshot } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, outputs, schema } from "./fields";
import { findId, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Session>({
  noun: "snapshot",
  fields,
  schema,
  outputs,
  connector,
  timeoutMinutes: () => 60,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteSnapshot,
  findMarked,
  findId,
});
