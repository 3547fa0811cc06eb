/** Which of a stack's outputs an update cannot change. Whatever is not understood here may change. */
import { isDeepStrictEqual } from "node:util";
import type { Change } from "../lifecycle/definition";
import { childrenOf, textsIn, UNKNOWN } from "../lifecycle/paths";
import { type Json, parseExactly, recordAt } from "./content/json";
import type { Inputs, Outputs } from "./fields";

interface StableType {
  /** The attributes that only its own properties decide. */
  attributes?: string[];
  /** Those that a subnet can change too, since a new IPv6 one gives existing ports an address. */
  addresses?: string[];
  /** With one of these it may be replaced though its definition is the same, as when a name finds a new image. */
  unless?: string[];
}

/** The types that Heat leaves alone while their properties stay the same. */
const STABLE_TYPES: Record<string, StableType | undefined> = {
  "OS::Cinder::Volume": { attributes: ["size"], unless: ["image"] },
  "OS::Heat::CloudConfig": { attributes: ["config"] },
  "OS::Heat::MultipartMime": { attributes: ["config"] },
  "OS::Heat::RandomString": { attributes: ["value"] },
  "OS::Heat::SoftwareConfig": { attributes: ["config"] },
  "OS::Heat::Value": { attributes: ["value"] },
  "OS::Neutron::FloatingIP": { attributes: ["floating_ip_address", "floating_network_id"] },
  "OS::Neutron::Net": { attributes: ["name"] },
  "OS::Neutron::Port": {
    attributes: ["name", "mac_address", "network_id"],
    addresses: ["fixed_ips"],
    unless: ["replacement_policy"],
  },
  "OS::Neutron::ProviderNet": {},
  "OS::Neutron::Router": { attributes: ["name"] },
  "OS::Neutron::SecurityGroup": {},
  "OS::Neutron::Subnet": { attributes: ["name", "cidr", "gateway_ip", "network_id", "ip_version"] },
  "OS::Nova::Flavor": {},
  "OS::Nova::KeyPair": { attributes: ["public_key", "private_key"] },
  "OS::Nova::Server": {
    attributes: ["name"],
    addresses: ["first_address"],
    unless: ["image_update_policy", "flavor_update_policy", "block_device_mapping_v2"],
  },
  "OS::Nova::ServerGroup": {},
};

const MAY_HOLD_SUBNETS = /^(?!OS::)|Subnet$|^OS::Heat::\w*(Group|Chain|Stack)$/;
/** `yaql` has the time and random numbers. The others are not followed. */
const OPAQUE_FUNCTION = /^(yaql|resource_facade|Ref|Fn::.*)$/;
/** Heat's default limit. It also ends a template that includes itself. */
const MAX_NESTING = 5;

type Pair<T> = [before: T, after: T];

const isSame = <T>([before, after]: Pair<T>, part: (one: T) => unknown) =>
  isDeepStrictEqual(part(before), part(after));
const both = <T, R>([before, after]: Pair<T>, map: (one: T) => R): Pair<R> => [map(before), map(after)];

const isHot = (template: Json) => "heat_template_version" in template;

interface Context {
  files: Pair<Record<string, string>>;
  environments: Pair<Json>;
  /** The types that the environment maps to others. */
  registry: Json;
}

/** One template of the stack, before and after. Each method says whether something is sure to stay the same. */
class TemplateChange {
  private readonly results = new Map<string, boolean>();

  constructor(
    private readonly templates: Pair<Json>,
    private readonly context: Context,
    private readonly isGivenTheSame: (parameter: string) => boolean,
    private readonly parents: TemplateChange[] = [],
  ) {}

  output(name: string): boolean {
    return this.entry(
      "outputs",
      name,
      (output) => this.expression(output) && this.condition(output.condition),
    );
  }

  private entry(section: string, name: string, check: (definition: Json) => boolean): boolean {
    const key = `${section} ${name}`;
    if (!this.results.has(key)) {
      // For a cycle.
      this.results.set(key, false);
      const isUnchanged = isSame(this.templates, (one) => [
        one.heat_template_version,
        recordAt(one, section)[name],
      ]);
      this.results.set(key, isUnchanged && check(recordAt(this.templates[1][section], name)));
    }
    return this.results.get(key) === true;
  }

  private expression(value: unknown): boolean {
    return childrenOf(value).every(([key, child]) => this.call(String(key), child) && this.expression(child));
  }

  private call(name: string, args: unknown): boolean {
    const [first, second] = [args].flat();
    if (name === "if") return this.condition(first);
    if (!/^get_(param|file|resource|attr)$/.test(name)) return !OPAQUE_FUNCTION.test(name);
    if (typeof first !== "string") return false;
    if (name === "get_param") return this.parameter(first);
    if (name === "get_file") return isSame(this.context.files, (files) => files[first]);
    if (name === "get_resource") return this.resource(first);
    return typeof second === "string" && this.attribute(first, second);
  }

  private parameter(name: string): boolean {
    const { environments } = this.context;
    const hasSameDefault = isSame(environments, (one) => recordAt(one, "parameter_defaults")[name]);
    return this.entry("parameters", name, () => hasSameDefault && this.isGivenTheSame(name));
  }

  /** Any text in a condition may be the name of another. */
  private condition(value: unknown): boolean {
    const definitions = recordAt(this.templates[1], "conditions");
    const named = (name: string) => this.entry("conditions", name, () => this.condition(definitions[name]));
    return this.expression(value) && textsIn(value).every(named);
  }

  private typeOf(name: string, template = this.templates[1]): string {
    const type = String(recordAt(template.resources, name).type);
    const mapped = this.context.registry[type];
    return typeof mapped === "string" ? mapped : type;
  }

  private nested(name: string): TemplateChange | undefined {
    const [before, after] = both(this.context.files, (files) => files[this.typeOf(name)]);
    if (before === undefined || after === undefined || this.parents.length >= MAX_NESTING) return undefined;
    const templates = both([before, after], parseExactly);
    if (!isHot(templates[1])) return undefined;
    return new TemplateChange(templates, this.context, () => true, [...this.parents, this]);
  }

  private resource(name: string): boolean {
    return this.entry("resources", name, (definition) => {
      if (!this.expression(definition) || !this.condition(definition.condition)) return false;
      // This output, where a template has it, stands in for the nested stack's id.
      const nested = this.nested(name);
      if (nested) return nested.output("OS::stack_id");
      const type = STABLE_TYPES[this.typeOf(name)];
      return (
        type !== undefined && !type.unless?.some((property) => property in recordAt(definition, "properties"))
      );
    });
  }

  private attribute(name: string, attribute: string): boolean {
    if (!this.resource(name)) return false;
    const nested = this.nested(name);
    if (nested) return attribute in recordAt(nested.templates[1], "outputs") && nested.output(attribute);
    const { attributes = [], addresses = [] } = STABLE_TYPES[this.typeOf(name)] ?? {};
    return (
      attributes.includes(attribute) || (addresses.includes(attribute) && (this.parents[0] ?? this).subnets())
    );
  }

  private subnets(): boolean {
    return this.entry("subnets", "", () =>
      this.templates.every((template) =>
        Object.keys(recordAt(template, "resources"))
          .filter((name) => MAY_HOLD_SUBNETS.test(this.typeOf(name, template)))
          .every((name) => this.resource(name) && (this.nested(name)?.subnets() ?? true)),
      ),
    );
  }
}

/** A pattern, or a mapping for one resource, could make any type mean anything. */
const isPlainRegistry = (registry: Json) =>
  Object.entries(registry).every(([type, target]) => typeof target === "string" && !type.includes("*"));

export function outputsAfterUpdate(
  change: Change<Inputs, Outputs> & { unknown: ReadonlySet<string> },
): unknown {
  const { existing, unknown } = change;
  const { outputs = {}, status = "", __unfinished, __restored } = existing.outputs;
  const inputs: Pair<Inputs> = [existing.inputs, change.inputs];
  const environments = both(inputs, ({ environment = "{}" }) => parseExactly(environment));
  const templates = both(inputs, ({ template = "{}" }) => parseExactly(template));
  const registry = recordAt(environments[1], "resource_registry");
  // Otherwise the stack may have content that the inputs do not show, or resources that the update makes again.
  const matchesInputs =
    !existing.imported &&
    !change.inputs.converge &&
    !__unfinished &&
    !__restored &&
    /^(CREATE|UPDATE|CHECK|SUSPEND|RESUME|SNAPSHOT)_COMPLETE$/.test(status);
  const isUnderstood =
    isHot(templates[1]) &&
    change.inputs.restoreSnapshotId === undefined &&
    !["template", "environment", "files", "restoreSnapshotId"].some((name) => unknown.has(name)) &&
    isSame(environments, ({ parameters, parameter_defaults, ...rest }) => rest) &&
    isPlainRegistry(registry);
  if (!matchesInputs || !isUnderstood) return UNKNOWN;

  const isGivenTheSame = (name: string) =>
    !unknown.has("parameters") &&
    isSame(inputs, ({ parameters }) => parameters?.[name]) &&
    isSame(environments, (environment) => recordAt(environment, "parameters")[name]);
  const files = both(inputs, (one) => one.files ?? {});
  const stack = new TemplateChange(templates, { files, environments, registry }, isGivenTheSame);
  // `null` may be an output that Heat could not resolve last time.
  const after = (name: string) => (stack.output(name) ? (outputs[name] ?? UNKNOWN) : UNKNOWN);
  return Object.fromEntries(
    Object.keys(recordAt(templates[1], "outputs")).map((name) => [name, after(name)]),
  );
}
