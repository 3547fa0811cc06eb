/** Salt files written from plain objects, and the warnings that reading them gives. */
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { planNodes } from "../../sdk/libvirt/cluster-nodes";
import { readCloudProfiles, readControlPillar, readGlancePillar } from "../../sdk/salt";
import { scratchFolder } from "./scratch";

/** Text and bytes are written as they are, and anything else as YAML. */
export function saltFile(content: unknown, name = "pillar.sls", folder = scratchFolder()) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  const isWritten = typeof content === "string" || Buffer.isBuffer(content);
  writeFileSync(path, isWritten ? content : stringify(content, { version: "1.1", lineWidth: 0 }));
  return path;
}

function collecting<T>(options: object, read: (options) => T) {
  const messages: string[] = [];
  const result = read({ ...options, onWarning: (message: string) => messages.push(message) });
  return { result, warnings: messages.join("\n") };
}

export const IMAGE = "https://images.example.org/base.qcow2";

/** A pillar with the cluster `infra` and its node `web`. Each part is spread over the least that works. */
export function controlPillar({
  node = {},
  cluster = {},
  size = {},
  control = {},
  ...top
}: Record<string, object> = {}) {
  const web = { provider: "kvm1", image: IMAGE, size: "small", ...node };
  const infra = { engine: "virt", domain: "example.org", node: { web }, ...cluster };
  return {
    salt: {
      minion: { master: { host: "master.example.org" } },
      control: { size: { small: { cpu: 1, ram: 512, ...size } }, cluster: { infra }, ...control },
    },
    ...top,
  };
}

/** `vms` has what each node's `LibvirtDomain` would be given. */
export function control(content: unknown, options = {}) {
  const { result, warnings } = collecting(options, (all) => readControlPillar(saltFile(content), all));
  const vms = Object.entries(result).flatMap(([name, cluster]) =>
    planNodes(name, cluster).map(({ key, host, args }) => [key, { ...args, uri: cluster.hosts[host] }]),
  );
  return { clusters: result, warnings, vms: Object.fromEntries(vms) };
}

export function glance(content: unknown, options = {}) {
  const { result, warnings } = collecting(options, (all) => readGlancePillar(saltFile(content), all));
  return { images: result, warnings };
}

export function cloud(providers: unknown, profiles: unknown, options = {}, folder = scratchFolder()) {
  const [first, second] = [
    saltFile(providers, "cloud.providers", folder),
    saltFile(profiles, "cloud.profiles", folder),
  ];
  const { result, warnings } = collecting(options, (all) => readCloudProfiles(first, second, all));
  return { profiles: result, warnings };
}
