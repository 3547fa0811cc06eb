/** `adopt`: finds what is there, describes it in inputs, writes the program, and reports the rest. */
import pLimit from "p-limit";
import { connect } from "../../provider/lifecycle/location";
import type { Operation } from "../../provider/lifecycle/operation";
import type { Session } from "../../provider/openstack";
import { settingsOf, type Target } from "../target";
import { printJson, runInTerminal, say } from "../terminal";
import { confirm } from "./confirm";
import { CannotAdopt, type Found, type Kind } from "./kind";
import { networks } from "./libvirt/networks";
import { pools } from "./libvirt/pools";
import { vms } from "./libvirt/vms";
import { volumes } from "./libvirt/volumes";
import { plainName, UniqueNames } from "./names";
import { containers } from "./openstack/containers";
import { images } from "./openstack/images";
import { servers } from "./openstack/servers";
import { idsInStacks, stacks } from "./openstack/stacks";
import { refuseToOverwrite, storeSecrets, writeFiles } from "./output";
import { type Resource, writeProgram } from "./program";
import { type Report, summaryOf } from "./report";
import { withSecretsMarked } from "./secrets";

/** Each comes after those that it refers to. */
export const KINDS = [pools, networks, volumes, vms, images, stacks, containers, servers] as Kind[];

export interface AdoptOptions extends Target {
  kind?: string[];
  name?: string[];
  marked?: boolean;
  out?: string;
  stack?: string;
  json?: boolean;
}

const MAX_AT_ONCE = 16;

function isChosen({ id, name }: Found, patterns = ["*"]): boolean {
  const escaped = patterns.map((pattern) =>
    pattern.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, ".*"),
  );
  return patterns.includes(id) || new RegExp(`^(${escaped.join("|")})$`, "s").test(name);
}

async function describeAll(options: AdoptOptions, operation: Operation) {
  const resources: Resource[] = [];
  const files: Record<string, string> = {};
  const report: Report = { adopted: [], unmanaged: [], leftOut: { marked: 0, ownedByStacks: 0 }, config: [] };
  let inStacks: Set<string> | undefined;
  const limit = pLimit(MAX_AT_ONCE);

  const side = options.uri === undefined ? "cloud" : "uri";
  for (const kind of KINDS.filter(
    ({ name, reachedBy }) => options.kind?.includes(name) ?? reachedBy === side,
  )) {
    const { context } = await connect(kind.definition, settingsOf(options), operation);
    const session = context.session as Session;
    if (kind.service && !options.kind && !session.offers(kind.service)) continue;
    operation.progress(`listing each ${kind.definition.noun}`);
    if (kind.service) inStacks ??= await idsInStacks(session);
    const chosen = (await kind.list(context)).filter((found) => isChosen(found, options.name));
    const free = chosen.filter(({ id }) => !inStacks?.has(id));
    const wanted = free.filter(({ marked }) => options.marked || !marked);
    report.leftOut.ownedByStacks += chosen.length - free.length;
    report.leftOut.marked += free.length - wanted.length;
    wanted.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }) || a.id.localeCompare(b.id));

    const logicalNames = new UniqueNames();
    let done = 0;
    const describe = async (found: Found, logicalName: string) => {
      try {
        const folder = options.out === undefined ? undefined : logicalName;
        return await confirm(kind, context, found, await found.describe(folder));
      } catch (error) {
        if (error instanceof CannotAdopt) return error;
        throw error;
      } finally {
        operation.progress(`read ${kind.definition.noun} ${++done} of ${wanted.length}`);
      }
    };
    const described = wanted.map(async (found) => {
      const logicalName = logicalNames.take(plainName(found.name) || kind.name);
      return { ...found, logicalName, result: await limit(describe, found, logicalName) };
    });
    for (const { id, name, logicalName, result } of await Promise.all(described)) {
      const object = { kind: kind.name, id, name };
      if (result instanceof CannotAdopt) {
        report.unmanaged.push({ ...object, reason: result.message });
        continue;
      }
      resources.push({ kind, id, name, logicalName, inputs: withSecretsMarked(result.inputs) });
      report.adopted.push({ ...object, logicalName, unmanaged: result.unmanaged });
      Object.assign(files, result.files);
    }
  }
  return { resources, files, report };
}

export async function adopt(options: AdoptOptions): Promise<void> {
  const { out, stack } = options;
  if (out !== undefined) refuseToOverwrite(out, ["index.ts"]);
  const { resources, files, report } = await runInTerminal((operation) => describeAll(options, operation));
  const program = resources.length > 0 ? await writeProgram(resources, settingsOf(options)) : undefined;
  if (program) {
    if (out !== undefined) refuseToOverwrite(out, Object.keys(files));
    if (stack !== undefined) await storeSecrets(program.config, stack, out);
    if (out !== undefined) writeFiles(out, { ...files, "index.ts": program.text });
    report.config = program.config.map(({ key, usedBy }) => ({ key, usedBy, stored: stack !== undefined }));
  }
  if (options.json) return printJson({ ...report, program: program?.text });
  if (program && out === undefined) process.stdout.write(program.text);
  say(summaryOf(report));
}
