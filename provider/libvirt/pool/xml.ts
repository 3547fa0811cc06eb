/** A pool's definition. */
import { attributeAt, element, find, findAll, textAt, type XmlElement } from "../xml";
import { HOST_AND_PORT, type Inputs, normalize, type Source } from "./fields";

export function hostElement(address: string): XmlElement {
  const [, name, ipv6, port] = HOST_AND_PORT.exec(address) ?? [];
  return element("host", { name: name ?? ipv6, port });
}

function addressOf({ attributes: { name = "", port } }: XmlElement): string {
  return (name.includes(":") ? `[${name}]` : name) + (port === undefined ? "" : `:${port}`);
}

/** The `folder` that the pool will have, which no two pools may share. */
export function folderOf({ name, type = "dir", path, source }: Inputs): string | undefined {
  const sourceName = source?.name ?? name;
  if (type === "dir" || type === "netfs")
    return path ? normalize(path) : name && `/var/lib/libvirt/pools/${name}`;
  return sourceName && { logical: "/dev/", zfs: "/dev/zvol/", rbd: "rbd:" }[type] + sourceName;
}

/** The secret that holds `source.key` has the pool's own UUID. */
export function poolXml(uuid: string, inputs: Inputs): XmlElement {
  const { name, type, source = {} } = inputs;
  const { devices = [], host, dir, hosts = [], username, secretUuid = uuid } = source;
  return element(
    "pool",
    { type },
    element("name", {}, name),
    element("uuid", {}, uuid),
    element(
      "source",
      {},
      source.name !== undefined && element("name", {}, source.name),
      devices.map((path) => element("device", { path })),
      [host ?? [], hosts].flat().map(hostElement),
      dir !== undefined && [element("dir", { path: dir }), element("format", { type: "nfs" })],
      username !== undefined &&
        element("auth", { type: "ceph", username }, element("secret", { uuid: secretUuid })),
    ),
    type !== "rbd" && element("target", {}, element("path", {}, folderOf(inputs))),
  );
}

export function sourceOf(pool: XmlElement): Source {
  const source = find(pool, "source");
  const devices = findAll(source, "device").flatMap(({ attributes }) => attributes.path ?? []);
  const isCeph = pool.attributes.type === "rbd";
  const values: Source = {
    name: textAt(source, "name"),
    devices: devices.length > 0 ? devices : undefined,
    host: isCeph ? undefined : attributeAt(source, "host", "name"),
    dir: attributeAt(source, "dir", "path"),
    hosts: isCeph ? findAll(source, "host").map(addressOf) : undefined,
    username: attributeAt(source, "auth", "username"),
    secretUuid: attributeAt(source, "auth/secret", "uuid"),
  };
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined));
}
