/** `GlanceImportedImage`. See docs/glance-imported-image.md. */
import { defineProvider } from "../lifecycle/provider";
import { connector, type Session } from "../openstack";
import { check } from "./check";
import { autoName, create } from "./create";
import { deleteImage } from "./delete";
import { diff } from "./diff";
import { fields, type Inputs, type Outputs, outputs, schema } from "./fields";
import { findId, findMarked, read } from "./read";
import { update } from "./update";

export const provider = defineProvider<Inputs, Outputs, Session>({
  noun: "image",
  fields,
  schema,
  outputs,
  connector,
  timeoutMinutes: () => 30,
  autoName,
  check,
  diff,
  create,
  read,
  update,
  delete: deleteImage,
  findMarked,
  findId,
});
