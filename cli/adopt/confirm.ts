/** Holds a description to what the provider will do at the import, and takes out what it would refuse. */
import type { AnyDefinition, Context } from "../../provider/lifecycle/definition";
import { InputError } from "../../provider/lifecycle/errors";
import { isSame, pick, type Values, withDefaults } from "../../provider/lifecycle/fields";
import { childrenOf, formatPath, type Path, valueAt } from "../../provider/lifecycle/paths";
import { inputErrorsIn } from "../../provider/lifecycle/problems";
import { CannotAdopt, type Description, type Found, type Kind, resolved } from "./kind";

function withoutDefaults({ fields }: AnyDefinition, inputs: Values): Values {
  return pick(inputs, (name) => {
    const field = fields[name];
    const defaults = [undefined, field?.default, field?.serviceDefault];
    return !defaults.some((value) => isSame(undefined, resolved(inputs[name]), value));
  });
}

async function firstError(definition: AnyDefinition, context: Context<unknown>, given: Values) {
  const [error] = inputErrorsIn(definition.schema, given);
  if (error) return error;
  try {
    const known = withDefaults(definition.fields, given, true);
    await definition.check?.inputs?.(
      { ...context, warn: () => undefined },
      { known, unknown: new Set(), given },
    );
    return undefined;
  } catch (refusal) {
    if (refusal instanceof InputError) return refusal;
    throw refusal;
  }
}

/** Without the entry of a list or a map that `path` is in, or else without its input. */
function without(inputs: Values, [name = "", key]: Path): Values {
  const value = inputs[name];
  if (key === undefined || valueAt(value, [key]) === undefined)
    return pick(inputs, (other) => other !== name);
  const rest = childrenOf(value).filter(([other]) => other !== key);
  return {
    ...inputs,
    [name]: Array.isArray(value) ? rest.map(([, item]) => item) : Object.fromEntries(rest),
  };
}

/** @throws CannotAdopt */
export async function confirm(
  { definition, isExact }: Kind,
  context: Context<unknown>,
  { id, name }: Found,
  description: Description,
): Promise<Description> {
  let inputs = withoutDefaults(definition, description.inputs);
  const unmanaged = [...description.unmanaged];
  const forProvider = async () => (await description.forProvider?.(resolved(inputs))) ?? resolved(inputs);

  for (let error; (error = await firstError(definition, context, await forProvider()));) {
    const path = typeof error.path === "string" ? error.path.split(".") : error.path;
    if (!(String(path[0]) in inputs)) throw new CannotAdopt(error.message);
    unmanaged.push(`${formatPath(path.slice(0, 2))}, since ${formatPath(path)} ${error.problem}`);
    inputs = withoutDefaults(definition, without(inputs, path));
  }
  if (isExact) return { ...description, inputs, unmanaged };

  const given = await forProvider();
  const existing = {
    id,
    name,
    inputs: withDefaults(definition.fields, given, true),
    outputs: {},
    imported: true,
  };
  const seen = await definition.read(context, existing);
  if (!seen) throw new CannotAdopt("it has just been deleted");
  if (seen.unhealthy) throw new CannotAdopt(`${seen.unhealthy.reason}, which \`pulumi up\` would repair`);
  const differs = (input: string) =>
    input in seen.observed && !isSame(definition.fields[input], given[input], seen.observed[input]);
  const different = Object.keys(given).filter(differs);
  const needed = different.find(
    (input) => !(input in inputs) || !definition.fields[input]?.schema.safeParse(undefined).success,
  );
  if (needed) throw new CannotAdopt(`its ${needed} cannot be expressed`);
  return {
    ...description,
    inputs: pick(inputs, (input) => !different.includes(input)),
    unmanaged: [...unmanaged, ...different],
  };
}
