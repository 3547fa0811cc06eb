/** The commands that remove a leftover with its parts, and the one that imports it. Nothing here runs them. */
import { join } from "shlex";
import type providers from "../../provider";
import { Glance } from "../../provider/glance/api";
import { Vm } from "../../provider/libvirt/domain/api";
import { metadataOf, ownVolumes } from "../../provider/libvirt/domain/metadata";
import type { Host } from "../../provider/libvirt/host";
import { readNetwork } from "../../provider/libvirt/network/api";
import { findSecret, poolWithId } from "../../provider/libvirt/pool/api";
import { parseReference } from "../../provider/libvirt/snapshot/id";
import { lookUpVolume } from "../../provider/libvirt/storage";
import type { CreateEntry } from "../../provider/lifecycle/create-entry";
import type { Context } from "../../provider/lifecycle/definition";
import type { Session } from "../../provider/openstack";
import { allocatedFor } from "../../provider/openstack/floating-ip";
import { Zun } from "../../provider/zun/api";
import { ownRegistryName } from "../../provider/zun/registry";
import { volumesMarked } from "../../provider/zun/volumes";
import { KINDS } from "../adopt";
import { settingsOf, type Target } from "../target";

export type ProviderName = keyof typeof providers;
type Words = string[];
type Removal<S> = (session: S, id: string, entry: CreateEntry) => Promise<Words[]> | Words[];

async function releaseFloatingIps(session: Session, id: string): Promise<Words[]> {
  return (await allocatedFor(session, id)).map((address) => ["floating", "ip", "delete", address.id]);
}

const VIRSH = {
  async libvirtDomain(host, id) {
    const { defined, live } = await new Vm(host, id).info();
    const volumes = await Promise.all(
      ownVolumes(metadataOf(defined)).map((path) => lookUpVolume(host, path)),
    );
    return [
      ...(live ? [["destroy", id]] : []),
      ["undefine", "--nvram", "--managed-save", id],
      ...volumes.flatMap((volume) =>
        volume ? [["vol-delete", "--pool", volume.pool, "--vol", volume.name]] : [],
      ),
    ];
  },
  libvirtDomainSnapshot(_host, id) {
    const { uuid = "", name } = parseReference(id);
    return [["snapshot-delete", uuid, "--snapshotname", name]];
  },
  async libvirtNetwork(host, id) {
    return [...((await readNetwork(host, id))?.live ? [["net-destroy", id]] : []), ["net-undefine", id]];
  },
  async libvirtPool(host, id) {
    return [
      ...((await poolWithId(host, id))?.active ? [["pool-destroy", id]] : []),
      ["pool-undefine", id],
      ...((await findSecret(host, id)) ? [["secret-undefine", id]] : []),
    ];
  },
  libvirtVolume: (_host, path) => [["vol-delete", path]],
} satisfies Record<Extract<ProviderName, `libvirt${string}`>, Removal<Host>>;

const OPENSTACK = {
  async glanceImportedImage(session, id) {
    const isProtected = (await new Glance(session).image(id))?.protected;
    return [...(isProtected ? [["image", "set", "--unprotected", id]] : []), ["image", "delete", id]];
  },
  heatRemoteStack: (_session, id) => [["stack", "delete", "--yes", "--wait", id]],
  heatStackSnapshot: (_session, id, { notes: { stack = "" } }) => [
    ["stack", "snapshot", "delete", "--yes", stack.slice(stack.indexOf("/") + 1), id],
  ],
  novaServer: async (session, id) => [
    ...(await releaseFloatingIps(session, id)),
    ["server", "delete", "--wait", id],
  ],
  async zunContainer(session, id, { nonce }) {
    const registry = ownRegistryName(await (await Zun.of(session)).get(id));
    const volumes = session.offers("volume") ? await volumesMarked(session, nonce) : [];
    return [
      ...(await releaseFloatingIps(session, id)),
      ["appcontainer", "delete", "--stop", id],
      ...(registry ? [["appcontainer", "registry", "delete", registry]] : []),
      ...volumes.map((volume) => ["volume", "delete", volume.id]),
    ];
  },
} satisfies Record<Exclude<ProviderName, keyof typeof VIRSH>, Removal<Session>>;

const asOptions = (prefix: string, values: object): Words =>
  Object.entries(values).flatMap(([name, value]) =>
    value === undefined ? [] : [prefix + name, String(value)],
  );

export async function commandsFor(
  name: ProviderName,
  { session }: Context<unknown>,
  { id, entry, target }: { id: string; entry: CreateEntry; target: Target },
): Promise<{ remove: string[]; import?: string }> {
  const isLibvirt = name in VIRSH;
  const cloud = target.cloud ?? (process.env.OS_CLOUD || "envvars");
  const where = isLibvirt ? { uri: (session as Host).uri } : { cloud, region: target.region };
  const client = isLibvirt
    ? ["virsh", "--connect", (session as Host).uri]
    : ["openstack", ...asOptions("--os-", { cloud, "region-name": target.region })];
  const removals: Record<ProviderName, Removal<never>> = { ...VIRSH, ...OPENSTACK };
  const removal = removals[name] as Removal<unknown>;
  const kind = KINDS.find(({ className }) => className.toLowerCase() === name.toLowerCase());
  const adopt = ["npx", "pulumi-private-cloud", "adopt", ...asOptions("--", settingsOf(where)), "--marked"];
  return {
    remove: (await removal(session, id, entry)).map((words) => join([...client, ...words])),
    import: kind && join([...adopt, "--kind", kind.name, "--name", id]),
  };
}
