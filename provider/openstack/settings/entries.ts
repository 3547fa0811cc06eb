/** One cloud's entry in clouds.yaml, with secure.yaml, its profile and its region's values worked in. */
import { deepMerge } from "../../formats/merge";
import { InputError } from "../../lifecycle/errors";
import { isRecord } from "../../lifecycle/paths";
import { readFirst, searchFolders, type ProcessInfo, type Tree } from "./files";

const mapAt = (value: unknown): Tree => (isRecord(value) ? value : {});

/** A key with no value leaves the one beneath it. */
const overlay = (base: Tree, top: Tree) =>
  deepMerge(base, top, (under, over) => (over === null ? under : undefined));

export class CloudFiles {
  private readonly clouds: Tree;
  private readonly paths: string[];

  constructor(private readonly processInfo: ProcessInfo) {
    const files = [readFirst("clouds", processInfo), readFirst("secure", processInfo)].flatMap(
      (file) => file ?? [],
    );
    this.clouds = files.map(({ tree }) => mapAt(tree.clouds)).reduce(overlay, {});
    this.paths = files.map(({ path }) => path);
  }

  get names(): string[] {
    return Object.keys(this.clouds);
  }

  /** What was found, for an error. */
  describe(): string {
    if (this.paths.length === 0) {
      const named = this.processInfo.env.OS_CLIENT_CONFIG_FILE;
      const missing = named ? `OS_CLIENT_CONFIG_FILE names ${named}, which cannot be read. ` : "";
      return `${missing}There is no clouds.yaml in ${searchFolders(this.processInfo).join(", ")}.`;
    }
    const found = this.names.length > 0 ? this.names.join(", ") : 'nothing under "clouds:"';
    return `Found in ${this.paths.join(" and ")}: ${found}.`;
  }

  entry(name: string): Tree {
    if (!Object.hasOwn(this.clouds, name)) {
      throw new InputError("cloud", `there is no cloud named "${name}". ${this.describe()}`);
    }
    const entry = mapAt(this.clouds[name]);
    const profile = entry.profile ?? entry.cloud;
    if (typeof profile !== "string") return entry;
    const profiles = mapAt(readFirst("clouds-public", this.processInfo)?.tree["public-clouds"]);
    return Object.hasOwn(profiles, profile) ? overlay(mapAt(profiles[profile]), entry) : entry;
  }
}

interface Region {
  name: string;
  values: Tree;
}

function regionsOf(entry: Tree): Region[] {
  const listed = entry.regions ?? entry.region_name ?? entry["region-name"] ?? [];
  const regions: unknown[] = typeof listed === "string" ? listed.split(",") : [listed].flat();
  return regions.map((region) => {
    const { name, values } = isRecord(region) ? region : { name: region, values: {} };
    if (typeof name === "string") return { name: name.trim(), values: mapAt(values) };
    throw new InputError(
      "cloud",
      'each of "regions" in clouds.yaml must be a name, or have "name" and "values".',
    );
  });
}

/**
 * @param wanted The region that the program asks for. The catalog, not the file, says whether it exists.
 * @param ambient OS_REGION_NAME, which only chooses among those that the entry lists.
 */
export function inRegion(entry: Tree, wanted: string | undefined, ambient: string | undefined): Tree {
  const regions = regionsOf(entry);
  const chosen = wanted ?? (regions.find(({ name }) => name === ambient) ?? regions[0])?.name;
  const { auth, ...values } = regions.find(({ name }) => name === chosen)?.values ?? {};
  const { regions: _listed, "region-name": _dashed, ...common } = entry;
  return { ...common, ...values, auth: { ...mapAt(entry.auth), ...mapAt(auth) }, region_name: chosen };
}
