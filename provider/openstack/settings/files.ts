/** Finds and reads clouds.yaml, secure.yaml and clouds-public.yaml, where openstacksdk looks for them. */
import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { decodeText } from "../../encodings";
import { yaml } from "../../libraries";
import { hasCode, InputError, messageOf } from "../../lifecycle/errors";

/** A file's content. Every scalar is text. */
export type Tree = Record<string, unknown>;

export interface Surroundings {
  env: NodeJS.ProcessEnv;
  cwd: string;
  platform: NodeJS.Platform;
}

export type FileKind = "clouds" | "secure" | "clouds-public";

const LARGEST_FILE_MIB = 4;
const MOST_ALIASES = 10_000;

export function expandHome(path: string, { env, cwd }: Surroundings): string {
  return resolve(
    cwd,
    path.replace(/^~(?=\/|$)/, () => env.HOME ?? homedir()),
  );
}

export function searchFolders({ env, cwd, platform }: Surroundings): string[] {
  const home = env.HOME ?? homedir();
  const isMac = platform === "darwin";
  const user = env.XDG_CONFIG_HOME?.trim() || join(home, isMac ? "Library/Application Support" : ".config");
  const site = env.XDG_CONFIG_DIRS?.trim() || (isMac ? "/Library/Application Support" : "/etc/xdg");
  const parents = [user, join(env.SNAP_REAL_HOME || home, ".config"), ...site.split(delimiter), "/etc"];
  return [...new Set([cwd, ...parents.map((parent) => join(parent, "openstack"))])];
}

function searchPath(kind: FileKind, around: Surroundings): string[] {
  const { OS_CLIENT_CONFIG_FILE, OS_CLIENT_SECURE_FILE } = around.env;
  const named = { clouds: OS_CLIENT_CONFIG_FILE, secure: OS_CLIENT_SECURE_FILE, "clouds-public": "" }[kind];
  const usual = searchFolders(around).flatMap((folder) =>
    ["yaml", "yml", "json"].map((suffix) => join(folder, `${kind}.${suffix}`)),
  );
  return named ? [expandHome(named, around), ...usual] : usual;
}

const USUAL_FIX = "Check the indentation there, and quote a value that has special characters.";

/** What is left of a web page or a template. Some of it would pass for a key or a password. */
const LEFTOVERS = [
  [/^[ \w-]*:?\u00a0/m, "a no-break space", "Type a plain space in its place."],
  [/^```/m, "a Markdown fence", "Remove it, and the one at the end."],
  [/^ *\{%|^[ \w-]+: +["']?\{\{ .* \}\}["']? *$/m, "Jinja", "Render the file first."],
] as const;

/** Scalars stay as written, since YAML would make a number of the password 012345 and false of the region NO. */
function parse(path: string, text: string): Tree {
  const { isMap, LineCounter, parseDocument, visit } = yaml();
  const lineCounter = new LineCounter();
  const source = text.replace(/\r\n?/g, "\n");
  const document = parseDocument(source, {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    uniqueKeys: false,
    lineCounter,
    logLevel: "silent",
  });
  // The parser's own messages quote the line, which may hold a password.
  const invalid = (offset: number, what: string, fix = USUAL_FIX) =>
    new InputError(
      "cloud",
      `${path} is not valid YAML at line ${lineCounter.linePos(offset).line} (${what}). ${fix}`,
    );
  for (const [pattern, what, fix] of LEFTOVERS) {
    const offset = source.search(pattern);
    if (offset >= 0) throw invalid(offset, what, fix);
  }
  const unknownTags = document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED");
  const [fault] = [...document.errors, ...unknownTags];
  if (fault) throw invalid(fault.pos[0], fault.code.toLowerCase().replaceAll("_", " "));
  visit(document, {
    Map(_key, map) {
      // Such as a password that starts with a brace, or a template's {{ placeholder }}.
      if (map.flow && map.items.some(({ value }) => value === null))
        throw invalid(map.range?.[0] ?? 0, "unquoted braces");
    },
    Alias(_key, alias) {
      if (!alias.resolve(document)) throw invalid(alias.range?.[0] ?? 0, "unknown alias");
    },
  });
  let tree: unknown;
  try {
    tree = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: MOST_ALIASES })));
  } catch {
    throw new InputError("cloud", `${path} has aliases that loop, merge a non-map, or expand too far.`);
  }
  if (tree !== null && !isMap(document.contents)) {
    throw new InputError("cloud", `${path} must be a YAML map, with the clouds under "clouds:".`);
  }
  return (tree ?? {}) as Tree;
}

const parsed = new Map<string, { bytes: Buffer; tree: Tree }>();

function readIfThere(path: string): Buffer | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats || stats.isDirectory()) return undefined;
    if (stats.size > LARGEST_FILE_MIB * 2 ** 20) throw new Error(`it is over ${LARGEST_FILE_MIB} MiB`);
    return readFileSync(path);
  } catch (error) {
    // A site-wide file that only root may read is common, and openstacksdk passes over it too.
    if (hasCode(error, "EACCES") || hasCode(error, "ENOTDIR")) return undefined;
    throw new InputError("cloud", `cannot read ${path}: ${messageOf(error)}.`);
  }
}

/** The first file of its kind on the search path. Later ones are not merged in. */
export function readFirst(kind: FileKind, around: Surroundings): { path: string; tree: Tree } | undefined {
  for (const path of searchPath(kind, around)) {
    const bytes = readIfThere(path);
    if (!bytes) continue;
    const last = parsed.get(path);
    const tree = last?.bytes.equals(bytes) ? last.tree : parse(path, decodeText(bytes));
    parsed.set(path, { bytes, tree });
    return { path, tree };
  }
  return undefined;
}
