/** Chooses a region and each service's URL from the catalog and the settings. Nothing here makes a call. */
import { InputError } from "../lifecycle/errors";
import type { Endpoint } from "./identity/token";
import type { Layer } from "./settings/layers";
import { checkedUrl } from "./settings/resolve";

interface ServiceInfo {
  name: string;
  /** What catalogs and settings call it, best first. */
  types: string[];
  version: string;
  /** Whether the project's id follows the version in its URLs. */
  project?: "always" | "maybe";
}

export const SERVICES = {
  compute: { name: "Nova", types: ["compute"], version: "v2.1", project: "maybe" },
  container: { name: "Zun", types: ["container", "application-container"], version: "v1" },
  image: { name: "Glance", types: ["image"], version: "v2" },
  "key-manager": { name: "Barbican", types: ["key-manager"], version: "v1" },
  network: { name: "Neutron", types: ["network"], version: "v2.0" },
  orchestration: { name: "Heat", types: ["orchestration"], version: "v1", project: "always" },
  volume: {
    name: "Cinder",
    types: ["block-storage", "volumev3", "volumev2", "volume", "block-store"],
    version: "v3",
    project: "always",
  },
} satisfies Record<string, ServiceInfo>;

export type ServiceType = keyof typeof SERVICES;

/** A setting such as `compute_service_name`, under any of the service's types. */
export function serviceSetting(values: Layer, type: ServiceType, setting: string): string | undefined {
  return SERVICES[type].types
    .map((alias) => values[`${alias.replaceAll("-", "_")}_${setting}`])
    .find(Boolean);
}

export function overrideOf(values: Layer, type: ServiceType): string | undefined {
  return serviceSetting(values, type, "endpoint_override") ?? serviceSetting(values, type, "endpoint");
}

export function interfacesOf(values: Layer, type: ServiceType): string[] {
  const wanted = serviceSetting(values, type, "interface") ?? values.interface ?? "public";
  return wanted.split(",").map((name) => name.trim().replace(/URL$/, ""));
}

/** The catalog's regions, the one with most services first, whatever their order in the catalog. */
export function regionsIn(catalog: Endpoint[]): string[] {
  const size = (region: string) =>
    new Set(
      catalog
        .filter((endpoint) => endpoint.region === region && endpoint.type !== "identity")
        .map(({ type }) => type),
    ).size;
  const regions = [...new Set(catalog.flatMap(({ region }) => region ?? []))];
  return regions.sort().sort((a, b) => size(b) - size(a));
}

function endpointsOf(catalog: Endpoint[], values: Layer, type: ServiceType): Endpoint[] {
  const [otherType, name] = ["service_type", "service_name"].map((key) => serviceSetting(values, type, key));
  const types = otherType ? [otherType] : SERVICES[type].types;
  const listed = types.flatMap((alias) => catalog.filter((endpoint) => endpoint.type === alias));
  return listed.filter((endpoint) => !name || !endpoint.name || endpoint.name === name);
}

export function findUrl(
  catalog: Endpoint[],
  values: Layer,
  type: ServiceType,
  region?: string,
): string | undefined {
  const override = overrideOf(values, type);
  if (override) return checkedUrl(override, `the endpoint override for ${type}`);
  const wanted = serviceSetting(values, type, "region_name") ?? region;
  const listed = endpointsOf(catalog, values, type);
  const usable = interfacesOf(values, type).flatMap((name) =>
    listed.filter((endpoint) => endpoint.interface === name),
  );
  return (
    usable.find((endpoint) => endpoint.region === wanted) ??
    usable.find((endpoint) => endpoint.region === undefined)
  )?.url;
}

export function notOffered(
  catalog: Endpoint[],
  values: Layer,
  type: ServiceType,
  region?: string,
): InputError {
  const others = endpointsOf(catalog, values, type).map(
    (endpoint) => `${endpoint.interface} in ${endpoint.region ?? "any region"}`,
  );
  const name = serviceSetting(values, type, "service_name");
  const wanted = `${interfacesOf(values, type).join(" or ")} endpoint of ${SERVICES[type].name} (${type})`;
  return new InputError(
    "cloud",
    `the catalog has no ${wanted}${name ? ` named "${name}"` : ""}${region ? ` in ${region}` : ""}. ` +
      (others.length > 0
        ? `It has: ${[...new Set(others)].join(", ")}. Set region or cloud.interface to one of those.`
        : "If the cloud runs it all the same, give its URL in cloud.endpointOverrides."),
  );
}

export interface Roots {
  /** Where the API's paths start. */
  api: string;
  /** Where it lists its microversions. */
  version: string;
}

export function rootsOf(endpoint: string, type: ServiceType, projectId: string): Roots {
  const service: ServiceInfo = SERVICES[type];
  const url = new URL(endpoint.replace(/[%$]\((project|tenant)_id\)s/g, projectId));
  const path = url.pathname.replace(/\/+$/, "");
  const pattern = service.project ? /^(.*)\/(v\d+(?:\.\d+)?)(?:\/([^/]+))?$/ : /^(.*)\/v\d+(?:\.\d+)?$/;
  const [, prefix = path, version = service.version, listedProject] = pattern.exec(path) ?? [];
  const project = listedProject ?? (service.project === "always" ? projectId : undefined);
  const root = `${url.origin}${prefix}/${version}`;
  return { version: `${root}/`, api: project ? `${root}/${project}` : root };
}
