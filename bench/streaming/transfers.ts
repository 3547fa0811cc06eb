/** A large image on its way from a URL, through this machine, to a libvirt pool or to Glance. */
import { labSetting } from "../lab";
import { fewer } from "../libvirt/peers";
import { withSite } from "../libvirt/site";
import { withCloud } from "../openstack/cloud";
import { type Figure, interleave, type Workload } from "../workload";
import {
  byBareNode,
  byCarefulCurl,
  byCurl,
  CURL,
  fillingGlance,
  fillingPools,
  onePass,
  toGlance,
  toPools,
} from "./contenders";
import { glanceUploader } from "./glance-by-curl";
import { withImageServer } from "./image-server";
import { withPeakMiB } from "./provider-memory";

const GIGABIT = 1e9;

const measured = (work: () => Promise<number>) => withPeakMiB(async () => ({ seconds: await work() }));

function figuresOf(
  work: string,
  mib: number,
  ours: { seconds: number; peakMiB: number }[],
  peers: { name: string; seconds: number[]; atLeast?: number }[],
): Figure[] {
  const rates = (seconds: number[]) => seconds.map((one) => mib / one);
  const against = peers.map(({ name, seconds, atLeast }) => ({
    name,
    samples: rates(seconds),
    target: atLeast === undefined ? undefined : { atLeast },
  }));
  const memory = ours.map(({ peakMiB }) => peakMiB);
  return [
    { work, unit: "MiB/s", ours: rates(ours.map(({ seconds }) => seconds)), against },
    { work: `${work}: the provider's peak memory`, unit: "MiB", ours: memory, target: { atMost: 250 } },
  ];
}

export function toLibvirt(gib: number): Workload {
  return (rounds) =>
    withImageServer(gib, Infinity, (image) =>
      withSite(labSetting("LIBVIRT_DEFAULT_URI"), async (site) => {
        const upload = (file: string) =>
          site.virsh(`vol-create-as ${site.pool} image 0; vol-upload --pool ${site.pool} image ${file}`);
        const { ours, curl, careful, bare } = await interleave(gib > 1 ? fewer(rounds) : rounds, {
          ours: () => measured(() => toPools(image, [site])),
          curl: () => fillingPools(image, [site], "image", byCurl(image, upload)),
          careful: () => fillingPools(image, [site], "image", byCarefulCurl(image, upload)),
          bare: () => byBareNode(image),
        });
        return figuresOf(`${gib} GiB from a URL to a libvirt pool`, image.mib, ours, [
          { name: "`curl`, then `virsh`", seconds: curl, atLeast: 1 },
          { name: "the same with SHA-256 and a sync", seconds: careful },
          { name: "Node, only receiving and hashing", seconds: bare },
        ]);
      }),
    );
}

export const intoGlance: Workload = (rounds) =>
  withImageServer(1, Infinity, (image) =>
    withCloud(async (cloud) => {
      const upload = await glanceUploader(CURL);
      const { ours, curl } = await interleave(rounds, {
        ours: () => measured(() => toGlance(image, cloud)),
        curl: () => fillingGlance(cloud, (name) => byCurl(image, (file) => upload(name, file))),
      });
      const peer = { name: "`curl`, twice", seconds: curl, atLeast: 1.1 };
      return figuresOf("1 GiB from a URL to Glance", image.mib, ours, [peer]);
    }),
  );

/** The link lies between the image's server and this machine. */
export const overGigabit: Workload = (rounds) =>
  withImageServer(1, GIGABIT, (image) =>
    withSite(labSetting("LIBVIRT_DEFAULT_URI"), (first) =>
      withSite(labSetting("LAB_LIBVIRT_OTHER_URI"), (second) =>
        withCloud(async (cloud): Promise<Figure[]> => {
          const { link, pool, glance, two } = await interleave(rounds, {
            link: () => onePass(image),
            pool: () => toPools(image, [first]),
            glance: () => toGlance(image, cloud),
            async two() {
              const before = image.downloads();
              const seconds = await toPools(image, [first, second]);
              return { seconds, downloads: Math.round(image.downloads() - before) };
            },
          });
          const work = "1 GiB over 1 Gbit/s";
          const against = [{ name: "one pass over the link", samples: link, target: { atMost: 1.15 } }];
          return [
            { work: `${work} to a pool`, unit: "s", ours: pool, against },
            { work: `${work} to Glance`, unit: "s", ours: glance, against },
            {
              work: `${work} to two hosts`,
              unit: "s",
              ours: two.map(({ seconds }) => seconds),
              against: [{ name: "one host", samples: pool, target: { atMost: 1.3 } }],
            },
            {
              work: `${work} to two hosts: downloads`,
              unit: "",
              ours: two.map(({ downloads }) => downloads),
              target: { atMost: 1 },
            },
          ];
        }),
      ),
    ),
  );
