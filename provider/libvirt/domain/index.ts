/** `LibvirtDomain`. See docs/libvirt-domain.md. */
import { defineProvider } from "../../lifecycle/provider";
import { type Host, hostConnector } from "../host";
import { autoName } from "../names";
import { check } from "./check";
import { create } from "./create";
import { deleteDomain } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, schema } from "./fields";
import { findId, findMarked } from "./find";
import { move } from "./migration";
import { outputs } from "./output-fields";
import { timeoutMinutes } from "./power";
import { read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Host>({
  noun: "VM",
  fields,
  schema,
  outputs,
  connector: hostConnector<Inputs>(),
  timeoutMinutes,
  autoName,
  check,
  diff,
  move,
  create,
  read,
  update,
  delete: deleteDomain,
  findMarked,
  findId,
});
