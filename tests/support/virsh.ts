/** Asks the lab's libvirt hosts through libvirt's own client, and gives tests pools of their own. */
import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Host } from "../../provider/libvirt/host";
import { run } from "./child-process";
import { labSetting, scratchFolder, uniqueName } from "./scratch";
import { until } from "./wait";

export const virshAt = (uri: string, ...words: string[]) => run("virsh", "-q", `--connect=${uri}`, ...words);

/** Read once, since tests point the variable at proxies and at the other host. */
const defaultUri = process.env.LIBVIRT_DEFAULT_URI;
export const virsh = (...words: string[]) =>
  virshAt(defaultUri ?? labSetting("LIBVIRT_DEFAULT_URI"), ...words);

/**
 * Has libvirt read the headers of the default pool's files again. While another test makes a volume there, it
 * refuses to, and skips the refresh that it would otherwise do after an upload.
 */
export async function refreshDefaultPool() {
  const unlessBusy = (error: Error) => assert.match(error.message, /has asynchronous jobs running/);
  await until("the default pool is idle", () =>
    virsh("pool-refresh", "default").then(() => true, unlessBusy),
  );
}

/** The contract suite's `elsewhere`. */
export function otherHost() {
  const uri = labSetting("LAB_LIBVIRT_OTHER_URI");
  return { args: { uri }, env: { LIBVIRT_DEFAULT_URI: uri } };
}

export function xmlFile(xml: string) {
  const path = join(scratchFolder(), "object.xml");
  writeFileSync(path, xml);
  return path;
}

/** What QEMU makes of a file, whatever libvirt believes. */
export async function imageInfo(path: string, ...options: string[]) {
  return JSON.parse(await run("qemu-img", "info", "--force-share", "--output=json", ...options, path));
}

/** An operation that keeps what is said to it. */
export function testOperation(signal = new AbortController().signal, onProgress = (_message: string) => {}) {
  const warnings: string[] = [];
  setMaxListeners(0, signal);
  return {
    signal,
    warnings,
    progress: onProgress,
    warn: (text) => void warnings.push(text),
    hide() {},
    isSecret: () => false,
  };
}

export const connectTo = (uri?: string, operation = testOperation()) => Host.connect(uri, operation);

/** A folder that QEMU's account can enter. */
function openFolder() {
  const folder = mkdtempSync(join(tmpdir(), "pool-"));
  chmodSync(folder, 0o711);
  return folder;
}

/**
 * Makes pools that last as long as the enclosing suite. They are never defined, so never stopped: a stopped
 * pool, however briefly, keeps other tests' images from being removed.
 */
export function usePools(uriOf = () => labSetting("LIBVIRT_DEFAULT_URI")) {
  const made: { name: string; folder: string }[] = [];
  after(async () => {
    for (const { name, folder } of made) {
      await virshAt(uriOf(), "pool-destroy", name);
      rmSync(folder, { recursive: true });
    }
  });
  return async () => {
    const pool = {
      name: uniqueName("pool"),
      folder: openFolder(),
      files: () => readdirSync(pool.folder).sort(),
    };
    await virshAt(uriOf(), "pool-create-as", pool.name, "dir", "--target", pool.folder);
    made.push(pool);
    return pool;
  };
}

/** A VM with these devices. Started, it is paused, so it costs no CPU. Returns what removes it. */
export async function bareVm(name: string, devices: string, state: "defined" | "started") {
  const xml = `<domain type="qemu"><name>${name}</name><memory unit="MiB">16</memory>
    <os><type>hvm</type></os><devices>${devices}</devices></domain>`;
  await (state === "started" ? virsh("create", "--paused", xmlFile(xml)) : virsh("define", xmlFile(xml)));
  return () => virsh(state === "started" ? "destroy" : "undefine", name);
}
