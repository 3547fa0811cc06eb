/** `ZunContainer`. See docs/zun-container.md. */
import { defineProvider } from "../lifecycle/provider";
import { connector, type Session } from "../openstack";
import { check } from "./check";
import { autoName, create } from "./create";
import { deleteContainer } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, outputs, schema } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Session>({
  noun: "container",
  fields,
  schema,
  outputs,
  connector,
  autoName,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteContainer,
  findMarked,
  findId,
});
