/** How a volume appears in a VM's XML: as a file, a block device, or an image in Ceph. Its path tells which. */
import { posix } from "node:path";
import { attributeAt, element, find, findAll, type XmlElement } from "../xml";
import { type Pool, RBD } from "./pools";

export type DiskType = "file" | "block" | "network";

export function diskTypeOf(path: string): DiskType {
  if (path.startsWith(RBD)) return "network";
  return path.startsWith("/dev/") && !path.startsWith("/dev/shm/") ? "block" : "file";
}

export function pathInSource(source: XmlElement | undefined): string | undefined {
  const { file, dev, protocol, name } = source?.attributes ?? {};
  return protocol === "rbd" ? RBD + name : (file ?? dev);
}

/** libvirt cannot attach an RBD volume by its pool, so each disk repeats the pool's monitors and login. */
export function cephLogin(path: string, pools: Pool[]): XmlElement[] {
  const source = find(pools.find(({ folder }) => folder === posix.dirname(path))?.xml, "source");
  const [username, secret] = [attributeAt(source, "auth", "username"), find(source, "auth/secret")];
  const auth =
    secret && element("auth", { username }, element("secret", { type: "ceph", ...secret.attributes }));
  return [...structuredClone(findAll(source, "host")), ...(auth ? [auth] : [])];
}

export function sourceElement(path: string, pools: Pool[] = []): XmlElement {
  const type = diskTypeOf(path);
  if (type !== "network") return element("source", type === "block" ? { dev: path } : { file: path });
  return element("source", { protocol: "rbd", name: path.slice(RBD.length) }, cephLogin(path, pools));
}
