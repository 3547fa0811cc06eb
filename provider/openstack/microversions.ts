import type { ServiceType } from "./catalog";
import type { Reply } from "./errors";

/** A service with no microversions has its plain version as both. */
export interface Microversions {
  min: string;
  max: string;
}

interface Version {
  id?: string;
  min_version?: string;
  max_version?: string;
  version?: string;
}

export interface VersionDocument extends Pick<Version, "id"> {
  version?: Version;
  versions?: Version[];
}

/** Compares as numbers, so that 1.20 comes after 1.3. */
export function atLeast(version: string, wanted: string): boolean {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  const [wantedMajor = 0, wantedMinor = 0] = wanted.split(".").map(Number);
  return major === wantedMajor ? minor >= wantedMinor : major > wantedMajor;
}

export function microversionHeaders(type: ServiceType, version: string): Record<string, string> {
  const standard = { "openstack-api-version": `${type} ${version}` };
  // Nova before 2.27 knows only its own header.
  return type === "compute" ? { ...standard, "x-openstack-nova-api-version": version } : standard;
}

export function microversionsIn({ body, headers }: Reply<VersionDocument | undefined>): Microversions {
  const described = body?.version ?? body?.versions?.at(-1);
  // Zun gives them in headers, such as "container 1.40".
  const inHeader = (bound: string) => headers[`openstack-api-${bound}-version`]?.split(" ").at(-1);
  const plain = (described?.id ?? body?.id ?? "v1").replace(/^v/, "");
  return {
    min: inHeader("minimum") ?? (described?.min_version || plain),
    max: inHeader("maximum") ?? (described?.max_version || described?.version || plain),
  };
}
