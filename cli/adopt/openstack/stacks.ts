import pLimit from "p-limit";
import { provider } from "../../../provider/heat";
import { listStacks, StackApi } from "../../../provider/heat/api";
import { withoutBaseUrls } from "../../../provider/heat/content/client";
import { recordAt } from "../../../provider/heat/content/json";
import { hiddenDeclarations, MASK } from "../../../provider/heat/content/parameters";
import { fields } from "../../../provider/heat/fields";
import { pick, type Values } from "../../../provider/lifecycle/fields";
import { isMark, nonceInTags } from "../../../provider/lifecycle/marks";
import { fromResponse, hasStatus, type Session } from "../../../provider/openstack";
import { collect, SourceError } from "../../../sdk/heat/collect";
import { CannotAdopt, type Description, type Kind, Secret } from "../kind";
import { TemplateTree } from "./templates";

const MAX_AT_ONCE = 8;

/** The ids of what the project's stacks have made, at any depth. */
export async function idsInStacks(session: Session): Promise<Set<string>> {
  if (!session.offers("orchestration")) return new Set();
  const limit = pLimit(MAX_AT_ONCE);
  const resources = (await listStacks(session, {})).map(({ stack_name, id }) =>
    limit(() => new StackApi(session, stack_name, id).resources()).catch((error: unknown) => {
      if (hasStatus(error, 404)) return [];
      throw error;
    }),
  );
  return new Set((await Promise.all(resources)).flat().flatMap((one) => one.physical_resource_id ?? []));
}

async function describe(api: StackApi, folder: string | undefined): Promise<Description> {
  const stack = await api.show();
  if (!stack) throw new CannotAdopt("it has just been deleted");
  const [stored, template] = await Promise.all([api.content(), api.templateText()]);
  const tree = await TemplateTree.of(
    template,
    stored.files,
    withoutBaseUrls(recordAt(stored.environment, "resource_registry")),
  );

  const hidden = new Set(hiddenDeclarations({ template, files: stored.files }).map(([name]) => name));
  const unmanaged: string[] = [];
  function valuesIn(section: string): Values {
    const values = recordAt(stored.environment, section);
    const masked = Object.keys(values).filter((name) => values[name] === MASK);
    unmanaged.push(...masked.map((name) => `the parameter ${name}, which Heat hides`));
    const shown = Object.entries(pick(values, (name) => !masked.includes(name)));
    return Object.fromEntries(
      shown.map(([name, value]) => [name, hidden.has(name) ? new Secret(value) : value]),
    );
  }
  const defaults = valuesIn("parameter_defaults");
  const environmentWith = (registry: Values) => {
    const sections = Object.entries({ parameter_defaults: defaults, resource_registry: registry });
    const stated = sections.filter(([, section]) => Object.keys(section).length > 0);
    return stated.length > 0 ? Object.fromEntries(stated) : undefined;
  };

  const asFiles = folder === undefined || tree.hasSecrets ? undefined : tree.asFiles(folder);
  const { name, ...settings } = fromResponse<Values>(fields, stack, {});
  const inputs = {
    name,
    ...(asFiles ? { templateFile: asFiles.templateFile } : tree.asInputs()),
    environment: environmentWith(tree.registry(asFiles && folder)),
    parameters: valuesIn("parameters"),
    ...settings,
    tags: stack.tags?.filter((tag) => !isMark(tag)).sort(),
    suspended: stack.stack_status === "SUSPEND_COMPLETE",
  };
  async function forProvider({ templateFile, environment, ...given }: Values): Promise<Values> {
    const inline = environment && { ...environment, resource_registry: tree.registry() };
    const { warnings, ...collected } = await collect({ ...tree.texts, environment: inline }).catch(
      (error: unknown) => {
        throw error instanceof SourceError ? new CannotAdopt(error.message) : error;
      },
    );
    const all: Values = { ...given, ...collected };
    return pick(all, (input) => all[input] !== undefined);
  }
  return { inputs, unmanaged, files: asFiles?.files, forProvider };
}

export const stacks: Kind<Session> = {
  name: "stack",
  className: "HeatRemoteStack",
  definition: provider.definition,
  reachedBy: "cloud",
  service: "orchestration",
  async list({ session }) {
    return (await listStacks(session, {})).map(({ id, stack_name: name, tags }) => ({
      id,
      name,
      marked: nonceInTags(tags ?? []) !== undefined,
      describe: (folder) => describe(new StackApi(session, name, id), folder),
    }));
  },
};
