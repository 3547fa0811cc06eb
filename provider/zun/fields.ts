/** What changing each of a container's inputs does, and which spellings mean the same. */
import { isDeepStrictEqual } from "node:util";
import type { Rule } from "../lifecycle/definition";
import { asText, cloudFields, type Nic, plainAddress } from "../openstack";
import { type Mount, plainPath, plainPort } from "./schema";
import { wordsOf } from "./words";

/** A list as a set, for comparing. */
export const unordered = (items: unknown[]): string[] =>
  [...new Set(items.map((item) => JSON.stringify(item)))].sort();

function by<T>(effect: Rule<T>["effect"], meaning: (value: T) => unknown): Rule<T> {
  return { effect, same: (a, b) => isDeepStrictEqual(meaning(a), meaning(b)) };
}

export const fields = {
  ...cloudFields,
  name: "update",
  cpu: "update",
  memoryMiB: "update",
  networks: by("update", (entries: Nic[]) =>
    unordered(entries.map(({ network, port, fixedIp }) => [network, port, fixedIp && plainAddress(fixedIp)])),
  ),
  image: "replace",
  imageDriver: "replace",
  imagePullPolicy: "replace",
  command: by("replace", wordsOf),
  entrypoint: by("replace", wordsOf),
  environment: by("replace", asText),
  labels: by("replace", asText),
  workdir: by("replace", plainPath),
  hostname: "replace",
  restartPolicy: by("replace", (policy: string) => policy.replace(/:0+$/, "")),
  interactive: "replace",
  tty: "replace",
  autoHeal: "replace",
  healthcheck: "replace",
  availabilityZone: "replace",
  hints: by("replace", asText),
  securityGroups: by("replace", (groups: string[]) => unordered(groups)),
  exposedPorts: by("replace", (ports: (number | string)[]) => unordered(ports.map(plainPort))),
  mounts: by("replace", (mounts: Mount[]) =>
    unordered(
      mounts.map(({ mountPath, volumeId, volumeSizeGiB }) => [plainPath(mountPath), volumeId, volumeSizeGiB]),
    ),
  ),
} as const;
