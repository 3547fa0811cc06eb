/** `HeatRemoteStack`. See docs/heat-remote-stack.md. */
import { defineProvider } from "../lifecycle/provider";
import type { Session } from "../openstack";
import { check } from "./check";
import { connector } from "./context";
import { autoName, create, timeoutMinutes } from "./create";
import { deleteStack } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, outputs, schema } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Session>({
  noun: "stack",
  fields,
  schema,
  outputs,
  connector,
  timeoutMinutes,
  autoName,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteStack,
  findMarked,
  findId,
});
