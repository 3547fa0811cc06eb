import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { labSetting } from "../../support/scratch";
import { virsh } from "../../support/virsh";

/** The first three octets of a /24 that no other test in this lab has had. A folder marks it as taken. */
export function newSubnet() {
  const taken = join(labSetting("LAB_STATE"), "test-subnets");
  mkdirSync(taken, { recursive: true });
  for (let count = 0; ; count++) {
    const subnet = `10.${128 + (count >> 8)}.${count & 255}`;
    try {
      mkdirSync(join(taken, subnet));
      return subnet;
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
  }
}

export async function idsNamed(prefix: string) {
  const names = (await virsh("net-list", "--all", "--name")).split("\n");
  return Promise.all(names.filter((name) => name.startsWith(prefix)).map((name) => virsh("net-uuid", name)));
}
