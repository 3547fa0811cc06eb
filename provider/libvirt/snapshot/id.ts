/** libvirt knows a snapshot only by its VM and its name, so its id is `UUID/NAME`. */
import { xdr } from "../rpc";

export const snapshotId = (uuid: string, name: string): string => `${uuid}/${name}`;

/** A reference is an id, or a name alone. A name holds no "/". */
export function parseReference(reference: string): { uuid?: string; name: string } {
  const [first = "", ...rest] = reference.split("/");
  return rest.length > 0 && xdr.isUuid(first)
    ? { uuid: first.toLowerCase(), name: rest.join("/") }
    : { name: reference };
}
