/** `LibvirtDomainSnapshot`. See docs/libvirt-domain-snapshot.md. */
import { defineProvider } from "../../lifecycle/provider";
import { type Host, hostConnector } from "../host";
import { autoName } from "../names";
import { check } from "./check";
import { create } from "./create";
import { deleteSnapshot } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, outputs, schema } from "./fields";
import { findId, findMarked, finishedOutputs, read } from "./read";

export const provider = defineProvider<Inputs, Outputs, Host>({
  noun: "snapshot",
  fields,
  schema,
  outputs,
  connector: hostConnector<Inputs>(),
  timeoutMinutes: () => 60,
  reusesIds: true,
  autoName: (logicalName, suffix) => autoName(logicalName.replace(/^\./, "-"), suffix),
  check,
  diff,
  create,
  read,
  // Nothing changes in place, so this only finishes a wait that was interrupted.
  update: ({ session }, { existing }) => finishedOutputs(session, existing.id),
  delete: deleteSnapshot,
  findMarked,
  findId,
});
