/** From a resource's `cloud` and `region`, the files and the environment, to all that is needed to log in. */
import { isPem, type Tls } from "../../http";
import { InputError } from "../../lifecycle/errors";
import { type CloudInputs, settingsOf } from "../fields";
import { CloudFiles, inRegion } from "./entries";
import { expandHome, type ProcessInfo } from "./files";
import { type Layer, layerOfEntry, layerOfEnvironment, layerOfSettings, mergeLayers } from "./layers";
import { authTypeOf, type Method, methodOf, readyToken } from "./methods";
import { misspelledKeys } from "./misspellings";

export interface Cloud {
  /** Where the settings came from, for messages. */
  source: string;
  authUrl: string;
  authType: string;
  method: Method;
  region?: string;
  tls: Tls;
  timeoutSeconds: number;
  maxRetries: number;
  /** Every setting, under openstacksdk's names. */
  values: Layer;
}

export const thisProcess = (): ProcessInfo => ({
  env: process.env,
  cwd: process.cwd(),
  platform: process.platform,
});

/** The identity service's URL without a version, which is the same however people write it. */
export function identityRoot(authUrl: string): string {
  return authUrl.replace(/\/+$/, "").replace(/\/v(2\.0|3(\.\d+)?)((\/auth)?\/tokens)?$/, "");
}

export function checkedUrl(url: string, what: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password) return url.trim();
  throw new InputError(
    "cloud",
    `${what} must be an http:// or https:// URL, with no user or password in it.`,
  );
}

function booleanOf(text: string | undefined): boolean | undefined {
  if (/^(true|yes|on|1)$/i.test(text ?? "")) return true;
  return /^(false|no|off|0)$/i.test(text ?? "") ? false : undefined;
}

function tlsOf(values: Layer, source: string, processInfo: ProcessInfo): Tls {
  if (values.insecure !== undefined && booleanOf(values.insecure) === undefined) {
    throw new InputError("cloud", `insecure in ${source} must be true or false.`);
  }
  const pemOrPath = (text?: string) =>
    text === undefined || isPem(text) ? text : expandHome(text, processInfo);
  const verify = booleanOf(values.verify);
  return {
    // Python's requests takes the path of a CA in place of `true`.
    caCert: pemOrPath(values.cacert ?? (verify === undefined ? values.verify : undefined)),
    clientCert: pemOrPath(values.cert),
    clientKey: pemOrPath(values.key),
    insecure: booleanOf(values.insecure) === true || verify === false,
  };
}

function numberAt(values: Layer, key: string, source: string): number | undefined {
  if (values[key] === undefined) return undefined;
  if (Number(values[key]) >= 0) return Number(values[key]);
  throw new InputError("cloud", `${key} in ${source} must be a number.`);
}

/** Fills in `{region_name}` and the like, which profiles have in their URLs. */
function withUrlsFilled(values: Layer): Layer {
  const fill = (url: string) =>
    url.replace(
      /\{(region_name|project_id|project_name|interface)\}/g,
      (all, key: string) => values[key] ?? all,
    );
  const isUrl = (key: string) => /(^auth_url|_endpoint|_endpoint_override)$/.test(key);
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, isUrl(key) ? fill(value) : value]),
  );
}

/** @param layers Highest first. */
export function cloudOf(layers: Layer[], source: string, processInfo = thisProcess()): Cloud {
  const statedType = authTypeOf(layers);
  const token = readyToken(statedType, layers);
  const authType = token ? "token" : statedType;
  const values = withUrlsFilled(mergeLayers(token ? [{ token }, ...layers] : layers));
  const method = methodOf(authType, values, source);
  return {
    source,
    authUrl: checkedUrl(values.auth_url ?? "", `the auth_url of ${source}`),
    authType,
    method,
    region: values.region_name,
    tls: tlsOf(values, source, processInfo),
    timeoutSeconds: numberAt(values, "api_timeout", source) || 120,
    maxRetries: numberAt(values, "max_retries", source) ?? 5,
    values,
  };
}

/** Variables fill in what is missing, unless they describe another cloud: its password must not come here. */
function variablesFor(
  above: Layer[],
  name: string | undefined,
  variables: Layer,
  env: NodeJS.ProcessEnv,
): Layer {
  const { auth_url: url } = mergeLayers(above);
  const isOtherUrl = url && variables.auth_url && identityRoot(url) !== identityRoot(variables.auth_url);
  if (isOtherUrl || (url && env.OS_CLOUD && env.OS_CLOUD !== name)) return {};
  if (authTypeOf(above) !== "v3applicationcredential") return variables;
  const { project_id, project_name, ...unscoped } = variables;
  return unscoped;
}

export function resolveCloud(
  inputs: CloudInputs,
  processInfo = thisProcess(),
  warn?: (message: string) => void,
): Cloud {
  const { env } = processInfo;
  const settings = settingsOf(inputs);
  const region = inputs.region ?? settings.region;
  const given: Layer = { ...layerOfSettings(settings), ...(region && { region_name: region }) };
  const variables = layerOfEnvironment(env);

  let name = settings.name ?? (settings.authUrl ? undefined : env.OS_CLOUD || undefined);
  const isTheEnvironment = name === (env.OS_CLOUD_NAME ?? "envvars") && variables.auth_url !== undefined;
  if (isTheEnvironment || (name === undefined && (settings.authUrl ?? variables.auth_url))) {
    const source = settings.authUrl ? "the cloud settings" : "the OS_* variables";
    return cloudOf([given, variablesFor([given], name, variables, env)], source, processInfo);
  }

  const files = new CloudFiles(processInfo);
  name ??= files.names.length === 1 ? files.names[0] : undefined;
  if (name === undefined) {
    throw new InputError(
      "cloud",
      "no OpenStack cloud is chosen. Set cloud on the resource, run `pulumi config set openstack:cloud NAME`, " +
        `set OS_CLOUD, or source an openrc file. ${files.describe()}`,
    );
  }
  const source = `cloud "${name}"`;
  const written = inRegion(files.entry(name), region, variables.region_name);
  for (const warning of misspelledKeys(written, source)) warn?.(warning);
  const entry = layerOfEntry(written);
  // OS_AUTH_URL cannot stand in for a profile's: the vendor's password would go to another cloud.
  const profile = entry.profile ?? entry.cloud;
  if (profile && !given.auth_url && !entry.auth_url) {
    throw new InputError(
      "cloud",
      `"${name}" uses the profile "${profile}", and no clouds-public.yaml gives its auth_url. The profiles that are ` +
        `built into openstacksdk, or that it downloads, are not known here: add auth.auth_url to "${name}". ` +
        `\`openstack --os-cloud ${name} configuration show\` shows it.`,
    );
  }
  return cloudOf([given, entry, variablesFor([given, entry], name, variables, env)], source, processInfo);
}
