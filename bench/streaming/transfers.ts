/** A large image on its way from a URL, through this machine, to a libvirt pool or to Glance. */
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Declaration } from "../engine/declaration";
import { labSetting, newFolder, run } from "../lab";
import { fewer } from "../libvirt/peers";
import { withSite } from "../libvirt/site";
import { declareVm, upOne } from "../libvirt/vm";
import { withCloud } from "../openstack/cloud";
import { type Figure, interleave, secondsOf, type Workload } from "../workload";
import { glanceUploader } from "./glance-by-curl";
import { type Published, withImageServer } from "./image-server";
import { withPeakMiB } from "./provider-memory";

const NEAR_CURL = { atLeast: 0.8 };
const CURL = ["--silent", "--show-error", "--fail"];

/** No contender starts with another's data still to be written out. */
async function inEmptyFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = newFolder();
  await run("sync", []);
  return use(folder).finally(() => rmSync(folder, { recursive: true }));
}

/** The download ends when the image appears in the cache, verified and synced. */
function byPulumi({ sha256 }: Published, resource: Declaration) {
  return inEmptyFolder(async (cache) => {
    const usual = labSetting("PULUMI_PRIVATE_CLOUD_CACHE_DIR");
    process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = cache;
    const { create, peakMiB } = await withPeakMiB(() => upOne(resource)).finally(
      () => (process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = usual),
    );
    const cachedAt = statSync(join(cache, "images", `${sha256}.image`)).ctimeMs / 1000;
    return { download: cachedAt - create.start, whole: create.end - create.start, peakMiB };
  });
}

function byCurl({ url }: Published, upload: (file: string) => Promise<unknown>) {
  return inEmptyFolder(async (folder) => {
    const file = join(folder, "image");
    const download = await secondsOf(() => run("curl", [...CURL, "--output", file, url]));
    return { download, whole: download + (await secondsOf(() => upload(file))) };
  });
}

/** What it takes to get the same promises from curl. */
function byCarefulCurl({ url, sha256 }: Published): Promise<number> {
  const script = `curl ${CURL.join(" ")} "$1" | tee image | openssl dgst -sha256 | grep "$2" && sync image`;
  return inEmptyFolder((cwd) => secondsOf(() => run("sh", ["-c", script, "sh", url, sha256], { cwd })));
}

function figuresFor({ mib }: Published) {
  const rates = (seconds: number[]) => seconds.map((one) => mib / one);
  const size = `${mib / 1024} GiB`;
  return {
    rates,
    speed: (what: string, ours: number[], peer: string, theirs: number[]): Figure => ({
      work: `${size} ${what}`,
      unit: "MiB/s",
      ours: rates(ours),
      against: [{ name: peer, samples: rates(theirs), target: NEAR_CURL }],
    }),
    memory: (what: string, ours: { peakMiB: number }[]): Figure => ({
      work: `${size} ${what}: the provider's peak memory`,
      unit: "MiB",
      ours: ours.map(({ peakMiB }) => peakMiB),
      target: { atMost: 250 },
    }),
  };
}

const downloads = (results: { download: number }[]) => results.map(({ download }) => download);
const wholes = (results: { whole: number }[]) => results.map(({ whole }) => whole);
const uploads = (results: { download: number; whole: number }[]) =>
  results.map(({ download, whole }) => whole - download);

export function toLibvirt(gib: number): Workload {
  return (rounds) =>
    withImageServer(gib, (image) =>
      withSite(labSetting("LIBVIRT_DEFAULT_URI"), async (site) => {
        async function filling<T>(volume: string, work: Promise<T>): Promise<T> {
          const result = await work;
          const { size } = statSync(site.fileWith(volume));
          if (size !== image.mib * 2 ** 20) throw new Error(`The pool got only ${size} bytes.`);
          await site.empty();
          return result;
        }
        const disks = [{ image: image.url, checksum: image.sha256 }];
        const vm = () => declareVm(site, site.newName(), image.url, { disks, running: false, seed: false });
        const upload = (file: string) =>
          site.virsh(`vol-create-as ${site.pool} image 0; vol-upload --pool ${site.pool} image ${file}`);
        const { ours, curl, careful } = await interleave(gib > 1 ? fewer(rounds) : rounds, {
          ours: () => filling(image.sha256, byPulumi(image, vm())),
          curl: () => filling("image", byCurl(image, upload)),
          careful: () => byCarefulCurl(image),
        });
        const { rates, speed, memory } = figuresFor(image);
        const download = speed("downloaded", downloads(ours), "`curl`", downloads(curl));
        download.against?.push({ name: "`curl` with SHA-256 and a sync", samples: rates(careful) });
        const what = "from a URL to a libvirt pool";
        return [
          download,
          speed(what, wholes(ours), "`curl`, then `virsh`", wholes(curl)),
          memory(what, ours),
        ];
      }),
    );
}

export const toGlance: Workload = (rounds) =>
  withImageServer(1, (image) =>
    withCloud(async (cloud) => {
      const upload = await glanceUploader(CURL);
      async function filling<T>(work: (name: string) => Promise<T>): Promise<T> {
        const name = cloud.newName();
        const result = await work(name);
        await cloud.requireReady([{ kind: "image", name }]);
        await cloud.clear();
        return result;
      }
      const args = { location: image.url, checksum: image.sha256, method: "upload" };
      const { ours, curl } = await interleave(rounds, {
        ours: () =>
          filling((name) =>
            byPulumi(image, { className: "GlanceImportedImage", name, args: { ...args, name } }),
          ),
        curl: () => filling((name) => byCurl(image, (file) => upload(name, file))),
      });
      const { speed, memory } = figuresFor(image);
      const what = "from a URL to Glance";
      return [
        speed("uploaded to Glance", uploads(ours), "`curl`", uploads(curl)),
        speed(what, wholes(ours), "`curl`, twice", wholes(curl)),
        memory(what, ours),
      ];
    }),
  );
