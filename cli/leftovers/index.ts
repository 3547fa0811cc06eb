/** `leftovers`: asks the services for the object of each create in the journal that nothing is working on. */
import providers from "../../provider";
import { abandonedCreates, type AbandonedCreate, findObjects } from "../../provider/lifecycle/abandoned";
import type { AnyDefinition } from "../../provider/lifecycle/definition";
import { messageOf } from "../../provider/lifecycle/errors";
import { connect, isSameLocation } from "../../provider/lifecycle/location";
import type { Operation } from "../../provider/lifecycle/operation";
import { settingsOf, type Target } from "../target";
import { printJson, runInTerminal, say, withEscapes } from "../terminal";
import { commandsFor, type ProviderName } from "./commands";

export interface LeftoversOptions extends Target {
  journal?: string;
  json?: boolean;
}

/** `--json` prints these, so their keys only ever grow. */
interface Leftover {
  kind: string;
  id: string;
  location: string;
  /** The first release did not write these two down. */
  urn?: string;
  folder?: string;
  /** Pulumi was told of it, and may have saved it before the run ended. */
  mayBeInState: boolean;
  remove: string[];
  import?: string;
}

interface Report {
  found: Leftover[];
  unchecked: { entry: string; reason: string }[];
}

const PROVIDER_NAMES = Object.keys(providers) as ProviderName[];
const isGiven = (target: Target) => target.uri !== undefined || target.cloud !== undefined;

/** The providers that may have written the entry, and that `target` can reach. */
function providersFor({ entry: { resource } }: AbandonedCreate, target: Target): ProviderName[] {
  const type = resource?.urn.split("::")[2]?.split(":").at(-1)?.toLowerCase();
  return PROVIDER_NAMES.filter((name) => type === undefined || name.toLowerCase() === type).filter(
    (name) => !isGiven(target) || name.startsWith("libvirt") === (target.uri !== undefined),
  );
}

function settingsFor(
  { fields }: AnyDefinition,
  { entry: { resource } }: AbandonedCreate,
  given: Target,
): Target {
  const region = "region" in fields ? resource?.location.key.region || undefined : undefined;
  return { ...(isGiven(given) ? given : resource?.settings), region: given.region ?? region };
}

async function leftoversOf(
  create: AbandonedCreate,
  given: Target,
  operation: Operation,
): Promise<Leftover[]> {
  const { resource, reported } = create.entry;
  if (!resource && !isGiven(given)) throw new Error("It does not say where it was. Give --uri or --cloud.");
  const leftovers: Leftover[] = [];
  for (const name of providersFor(create, given)) {
    const { definition } = providers[name];
    const target = settingsFor(definition, create, given);
    const { context, location } = await connect(definition, settingsOf(target), operation);
    if (resource && !isSameLocation(location, resource.location)) {
      if (isGiven(given)) continue;
      throw new Error(`It was in ${resource.location.label}. Give the --uri or --cloud that reaches that.`);
    }
    operation.progress(`looking in ${location.label}`);
    for (const id of await findObjects(definition, context, create.entry)) {
      leftovers.push({
        kind: definition.noun,
        id,
        location: location.label,
        urn: resource?.urn,
        folder: resource?.folder,
        mayBeInState: reported !== undefined,
        ...(await commandsFor(name, context, { id, entry: create.entry, target })),
      });
    }
  }
  return leftovers;
}

function describe({
  kind,
  id,
  location,
  urn,
  folder,
  mayBeInState,
  remove,
  import: adopt,
}: Leftover): string {
  const lines = [
    `The ${kind} ${id} in ${location}`,
    ...(urn
      ? [
          `  was made for ${urn}, in ${folder}.`,
          "  If the program still has that resource, `pulumi up` takes it over.",
        ]
      : []),
    ...(mayBeInState ? ["  Pulumi may have saved it. First look for its id in `pulumi stack export`."] : []),
    "  To remove it:",
    ...remove.map((command) => `    ${command}`),
    ...(adopt ? ["  To get a program that imports it:", `    ${adopt}`] : []),
  ];
  return withEscapes(lines.join("\n"));
}

export async function leftovers(options: LeftoversOptions): Promise<Report> {
  const report: Report = { found: [], unchecked: [] };
  for (const create of await abandonedCreates(options.journal)) {
    try {
      report.found.push(
        ...(await runInTerminal((operation) => leftoversOf(create, settingsOf(options), operation))),
      );
    } catch (error) {
      report.unchecked.push({ entry: create.file, reason: messageOf(error) });
    }
  }
  if (options.json) printJson(report);
  else {
    for (const leftover of report.found) process.stdout.write(`${describe(leftover)}\n\n`);
    for (const { entry, reason } of report.unchecked) say(`error: ${entry} could not be checked. ${reason}`);
    if (report.found.length + report.unchecked.length === 0) say("The journal leads to no leftover.");
  }
  return report;
}
