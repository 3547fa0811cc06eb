/** `NovaServer`. See docs/nova-server.md. */
import { defineProvider } from "../lifecycle/provider";
import { connector, type Session } from "../openstack";
import { check } from "./check";
import { create } from "./create";
import { deleteServer } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, outputs, schema } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Session>({
  noun: "server",
  fields,
  schema,
  outputs,
  connector,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteServer,
  findMarked,
  findId,
});
