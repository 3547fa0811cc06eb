/** The ways in which an image gets from its URL to a libvirt pool or to Glance. Each returns its seconds. */
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Declaration } from "../engine/declaration";
import { Project } from "../engine/project";
import { labSetting, newFolder, run } from "../lab";
import type { Site } from "../libvirt/site";
import { declareVm } from "../libvirt/vm";
import type { Cloud } from "../openstack/cloud";
import { secondsOf } from "../workload";
import type { Published } from "./image-server";

export const CURL = ["--silent", "--show-error", "--fail"];

/** No contender starts with another's data still to be written out. */
async function inEmptyFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = newFolder();
  await run("sync", []);
  return use(folder).finally(() => rmSync(folder, { recursive: true }));
}

/** From the start of the first `create` to the end of the last, with an empty cache. */
function byPulumi(resources: Declaration[]): Promise<number> {
  return inEmptyFolder(async (cache) => {
    const usual = labSetting("PULUMI_PRIVATE_CLOUD_CACHE_DIR");
    const project = await Project.of("traced", resources);
    process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = cache;
    const { spans } = await project.up().finally(() => (process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = usual));
    const creates = spans.filter(({ call }) => call === "create");
    return Math.max(...creates.map(({ end }) => end)) - Math.min(...creates.map(({ start }) => start));
  });
}

export function byCurl({ url }: Published, upload: (file: string) => Promise<unknown>): Promise<number> {
  return inEmptyFolder((folder) => {
    const file = join(folder, "image");
    return secondsOf(() => run("curl", [...CURL, "--output", file, url]).then(() => upload(file)));
  });
}

/** What it takes to get the same promises from curl. */
export function byCarefulCurl({ url, sha256 }: Published, upload: (file: string) => Promise<unknown>) {
  const script = `curl ${CURL.join(" ")} "$1" | tee image | openssl dgst -sha256 | grep "$2" && sync image`;
  return inEmptyFolder((cwd) =>
    secondsOf(() =>
      run("sh", ["-c", script, "sh", url, sha256], { cwd }).then(() => upload(join(cwd, "image"))),
    ),
  );
}

/** The least that a provider on Node has to do: it receives the image and hashes it, and stores nothing. */
export async function byBareNode({ url, sha256 }: Published): Promise<number> {
  const script = `
    const [started, hash] = [performance.now(), crypto.createHash("sha256")];
    http.get(process.argv[1], (body) =>
      body.on("data", (chunk) => hash.update(chunk)).on("end", () =>
        console.log(hash.digest("hex"), (performance.now() - started) / 1000)));`;
  const [digest, seconds] = (await run("node", ["--eval", script, url])).split(" ");
  if (digest !== sha256) throw new Error("Node did not get the whole image.");
  return Number(seconds);
}

export const onePass = ({ url }: Published): Promise<number> =>
  secondsOf(() => run("curl", [...CURL, "--output", "/dev/null", url]));

/** Proves that each pool has got the whole image, in a volume with this in its name, and empties it. */
export async function fillingPools<T>(image: Published, sites: Site[], name: string, work: Promise<T>) {
  const result = await work;
  for (const site of sites) {
    const { size } = statSync(site.fileWith(name));
    if (size !== image.mib * 2 ** 20) throw new Error(`The pool got only ${size} bytes.`);
    await site.empty();
  }
  return result;
}

/** As the base of a stopped VM on each host. */
export function toPools(image: Published, sites: Site[]): Promise<number> {
  const disks = [{ image: image.url, checksum: image.sha256 }];
  const vms = sites.map((site) =>
    declareVm(site, site.newName(), image.url, { disks, running: false, seed: false }),
  );
  return fillingPools(image, sites, image.sha256, byPulumi(vms));
}

export async function fillingGlance<T>(cloud: Cloud, work: (name: string) => Promise<T>): Promise<T> {
  const name = cloud.newName();
  const result = await work(name);
  await cloud.requireReady([{ kind: "image", name }]);
  await cloud.clear();
  return result;
}

export function toGlance(image: Published, cloud: Cloud): Promise<number> {
  const args = { location: image.url, checksum: image.sha256, method: "upload" };
  return fillingGlance(cloud, (name) =>
    byPulumi([{ className: "GlanceImportedImage", name, args: { ...args, name } }]),
  );
}
