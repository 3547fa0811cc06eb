/** Finds and reads clouds.yaml, secure.yaml and clouds-public.yaml, where openstacksdk looks for them. */
import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { decodeText, MAX_FILE_BYTES } from "../../formats/text";
import { parseYaml } from "../../formats/yaml-reader";
import type { ScalarType } from "../../formats/yaml-scalar";
import { hasCode, InputError, messageOf } from "../../lifecycle/errors";
import { isRecord } from "../../lifecycle/paths";

/** A file's content. Every scalar is text. */
export type Tree = Record<string, unknown>;

export interface ProcessInfo {
  env: NodeJS.ProcessEnv;
  cwd: string;
  platform: NodeJS.Platform;
}

export type FileKind = "clouds" | "secure" | "clouds-public";

export function expandHome(path: string, { env, cwd }: ProcessInfo): string {
  return resolve(
    cwd,
    path.replace(/^~(?=\/|$)/, () => env.HOME ?? homedir()),
  );
}

export function searchFolders({ env, cwd, platform }: ProcessInfo): string[] {
  const home = env.HOME ?? homedir();
  const isMac = platform === "darwin";
  const user = env.XDG_CONFIG_HOME?.trim() || join(home, isMac ? "Library/Application Support" : ".config");
  const site = env.XDG_CONFIG_DIRS?.trim() || (isMac ? "/Library/Application Support" : "/etc/xdg");
  const parents = [user, join(env.SNAP_REAL_HOME || home, ".config"), ...site.split(delimiter), "/etc"];
  return [...new Set([cwd, ...parents.map((parent) => join(parent, "openstack"))])];
}

function searchPath(kind: FileKind, processInfo: ProcessInfo): string[] {
  const { OS_CLIENT_CONFIG_FILE, OS_CLIENT_SECURE_FILE } = processInfo.env;
  const named = { clouds: OS_CLIENT_CONFIG_FILE, secure: OS_CLIENT_SECURE_FILE, "clouds-public": "" }[kind];
  const usual = searchFolders(processInfo).flatMap((folder) =>
    ["yaml", "yml", "json"].map((suffix) => join(folder, `${kind}.${suffix}`)),
  );
  return named ? [expandHome(named, processInfo), ...usual] : usual;
}

/** Scalars stay as written, since YAML would make a number of the password 012345 and false of the region NO. */
const asWritten = (text: string, type: ScalarType) => (type === "null" ? null : text);
const EMPTY_LAST_DOCUMENT = /[\r\n]---\s*$/;

function parse(path: string, text: string): Tree {
  let tree: unknown;
  try {
    const options = { scalar: asWritten, key: (text: string) => text, requireValues: true };
    tree = parseYaml(text.replace(EMPTY_LAST_DOCUMENT, "\n"), path, options).value ?? {};
  } catch (error) {
    throw new InputError("cloud", messageOf(error));
  }
  if (isRecord(tree)) return tree;
  throw new InputError("cloud", `${path} must be a YAML map, with the clouds under "clouds:".`);
}

const parsed = new Map<string, { bytes: Buffer; tree: Tree }>();

function readIfThere(path: string): Buffer | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats || stats.isDirectory()) return undefined;
    if (stats.size > MAX_FILE_BYTES) throw new Error(`it is over ${MAX_FILE_BYTES / 2 ** 20} MiB`);
    return readFileSync(path);
  } catch (error) {
    // A site-wide file that only root may read is common, and openstacksdk passes over it too.
    if (hasCode(error, "EACCES") || hasCode(error, "ENOTDIR")) return undefined;
    throw new InputError("cloud", `cannot read ${path}: ${messageOf(error)}.`);
  }
}

/** The first file of its kind on the search path. Later ones are not merged in. */
export function readFirst(
  kind: FileKind,
  processInfo: ProcessInfo,
): { path: string; tree: Tree } | undefined {
  for (const path of searchPath(kind, processInfo)) {
    const bytes = readIfThere(path);
    if (!bytes) continue;
    const last = parsed.get(path);
    const tree = last?.bytes.equals(bytes) ? last.tree : parse(path, decodeText(bytes));
    parsed.set(path, { bytes, tree });
    return { path, tree };
  }
  return undefined;
}
