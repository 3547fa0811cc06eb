import { randomInt } from "node:crypto";
import { virsh } from "../../support/virsh";

/** The first three octets of a /24 that nothing else in the lab has. */
export const newSubnet = () => `10.${randomInt(128, 256)}.${randomInt(256)}`;

export async function idsNamed(prefix: string) {
  const names = (await virsh("net-list", "--all", "--name")).split("\n");
  return Promise.all(names.filter((name) => name.startsWith(prefix)).map((name) => virsh("net-uuid", name)));
}
