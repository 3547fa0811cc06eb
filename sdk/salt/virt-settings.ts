/** Reads what a cluster or a node says about its VM. */
import { withoutUndefined } from "../core/inputs";
import type { CloudInitArgs, ForeignMap } from "../core/seed";
import type { ClusterDefaultsArgs, ClusterNodeArgs } from "../libvirt/cluster-args";
import type { LoaderArgs, RngArgs } from "../libvirt/devices";
import type { Setting } from "./setting";

function seedOf(seed: Setting): ClusterDefaultsArgs["seed"] {
  const enabled = seed.tryBoolean();
  if (enabled !== undefined) return enabled && "qemu-nbd";
  return seed.oneOf(["cloud-init", "qemu-nbd", "true", "false"]) as "cloud-init" | "qemu-nbd";
}

function userDataOf(userData: Setting): CloudInitArgs["userData"] {
  if (userData.kind === "map" && userData.peek("salt_minion")?.kind === "map") {
    const misnamed = userData.peek("salt_minion")?.peek("config");
    misnamed?.warn("cloud-init ignores this key. It takes the minion's settings from salt_minion:conf.");
  }
  return userData.kind === "list" ? userData.dataMap() : (userData.data() as ForeignMap | string);
}

function cloudInitOf(cloudInit: Setting): CloudInitArgs | undefined {
  const enabled = cloudInit.tryBoolean();
  if (enabled !== undefined) return { enabled };
  const [userData, networkData] = [cloudInit.get("user_data"), cloudInit.get("network_data")];
  const args = withoutUndefined({
    enabled: cloudInit.get("enabled")?.boolean(),
    userData: userData && userDataOf(userData),
    networkData: networkData?.dataMap(),
  });
  return Object.keys(args).length > 0 ? args : undefined;
}

function rngOf(rng: Setting): boolean | RngArgs {
  if (rng.kind !== "map") return rng.boolean();
  const rate = rng.get("rate");
  return withoutUndefined({
    backend: rng.get("backend")?.text(),
    model: rng.get("model")?.oneOf(["random", "builtin"]),
    rate: rate && {
      periodMs: rate.get("period")?.wholeNumber("milliseconds") ?? 2000,
      bytes: rate.get("bytes")?.wholeNumber("bytes") ?? 1234,
    },
  });
}

function loaderOf(loader: Setting): LoaderArgs | undefined {
  const path = loader.get("path");
  if (!path) return void loader.skip("has no path, so it is not used.");
  return withoutUndefined({
    path: path.text(),
    // The formula leaves it to libvirt, whose default differs from ours.
    type: loader.get("type")?.oneOf(["pflash", "rom"]) ?? "rom",
    readonly: loader.get("readonly")?.boolean(),
    secure: loader.get("secure")?.boolean(),
  });
}

/** The keys that both a cluster and a node can have. */
export function commonSettingsOf(owner: Setting): ClusterDefaultsArgs {
  const [seed, cloudInit, rng] = [owner.get("seed"), owner.get("cloud_init"), owner.get("rng")];
  return withoutUndefined({
    seed: seed && seedOf(seed),
    cloudInit: cloudInit && cloudInitOf(cloudInit),
    rng: rng && rngOf(rng),
    vnc: owner.get("enable_vnc")?.boolean(),
  });
}

export function hardwareOf(node: Setting): ClusterNodeArgs {
  const loader = node.get("loader");
  return withoutUndefined({
    pool: node.get("img_dest")?.text(),
    machine: node.get("machine")?.text(),
    cpuMode: node.get("cpu_mode")?.oneOf(["host-passthrough", "host-model", "maximum", "custom"]),
    cpuset: node.get("cpuset")?.text(),
    loader: loader && loaderOf(loader),
    autostart: node.get("autostart")?.boolean(),
  });
}

/** Salt's JSON has a number where YAML took an unquoted MAC address for one in base 60. */
function macOf(mac: Setting): string {
  const text = mac.text();
  if (/^[\da-f]{2}(:[\da-f]{2}){5}$/i.test(text)) return text.toLowerCase();
  if (!/^\d{10,11}$/.test(text) || typeof mac.data() !== "number") {
    return mac.fail(`"${text}" is not a MAC address. Write it as "52:54:00:ab:cd:ef".`);
  }
  const parts = [5, 4, 3, 2, 1, 0].map((power) => Math.floor(Number(text) / 60 ** power));
  return parts.map((part, index) => String(index === 0 ? part : part % 60).padStart(2, "0")).join(":");
}

/** @param nics The names of the NICs in the node's profile. */
export function macsOf(node: Setting, nics: string[]): ClusterNodeArgs["macs"] {
  const macs = (node.get("mac")?.entries() ?? []).filter((mac) => {
    if (!nics.includes(mac.key))
      mac.skip(`is not used, since the node's NICs are: ${nics.join(", ") || "unnamed"}.`);
    return nics.includes(mac.key);
  });
  return macs.length > 0 ? Object.fromEntries(macs.map((mac) => [mac.key, macOf(mac)])) : undefined;
}
