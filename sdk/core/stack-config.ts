/**
 * Puts the stack's configuration beneath a resource's arguments. JavaScript can leave those out, and the
 * provider then names what is required.
 */
import * as pulumi from "@pulumi/pulumi";
import type { CloudSettings } from "../../provider/openstack";
import type { LibvirtHostArgs } from "../libvirt/host";
import type { CloudArgs, OpenStackArgs } from "../openstack/cloud";
import { warnOfDisagreements } from "../openstack/shared-config";

/** Pulumi leaves this out of its types. Credentials do not depend on it: the provider makes them secret. */
const runtime = pulumi.runtime as { isConfigSecret?(key: string): boolean };

function keepingSecret<T>(key: string, value: T | undefined) {
  return value !== undefined && runtime.isConfigSecret?.(key) ? pulumi.secret(value) : value;
}

const textSetting = (key: string) => keepingSecret(key, pulumi.runtime.getConfig(key) || undefined);

/** A resource's arguments, with the stack's `libvirt:uri` where they name no host. */
export function withHostUri<Args extends LibvirtHostArgs>(args: Args): Args {
  const uri = args?.uri ?? textSetting("libvirt:uri");
  return { ...args, ...(uri !== undefined && { uri }) };
}

/** The text settings of `@pulumi/openstack`, and what they are called here. */
const STACK_SETTINGS = {
  cloud: "name",
  authUrl: "authUrl",
  userName: "username",
  userId: "userId",
  password: "password",
  token: "token",
  applicationCredentialId: "applicationCredentialId",
  applicationCredentialName: "applicationCredentialName",
  applicationCredentialSecret: "applicationCredentialSecret",
  tenantName: "projectName",
  tenantId: "projectId",
  userDomainName: "userDomainName",
  userDomainId: "userDomainId",
  projectDomainName: "projectDomainName",
  projectDomainId: "projectDomainId",
  domainName: "domainName",
  domainId: "domainId",
  defaultDomain: "defaultDomain",
  region: "region",
  endpointType: "interface",
  cacertFile: "caCert",
  cert: "clientCert",
  key: "clientKey",
} satisfies Record<string, keyof CloudSettings>;

function defined(settings: CloudArgs): CloudArgs {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value != null));
}

function stackSettings(): CloudArgs {
  const config = new pulumi.Config("openstack");
  const texts = Object.entries(STACK_SETTINGS).map(([key, setting]) => {
    return [setting, textSetting(`openstack:${key}`)] as const;
  });
  return defined({
    ...Object.fromEntries(texts),
    insecure: config.getBoolean("insecure"),
    maxRetries: config.getNumber("maxRetries"),
    endpointOverrides: keepingSecret(
      "openstack:endpointOverrides",
      config.getObject<Record<string, string>>("endpointOverrides"),
    ),
  });
}

/** The text settings, with secrets in clear. They are for comparing, never for an input. */
function plainStackSettings(): CloudSettings {
  const texts = Object.entries(STACK_SETTINGS).flatMap(([key, setting]) => {
    const text = pulumi.runtime.getConfig(`openstack:${key}`);
    return text ? [[setting, text] as const] : [];
  });
  return Object.fromEntries(texts);
}

/** Ways of saying one thing, so that a resource's `projectName` is not outdone by the stack's `tenantId`. */
const ALTERNATIVES: (keyof CloudArgs)[][] = [
  ["projectId", "projectName", "trustId"],
  ["userId", "username"],
  ["domainId", "domainName"],
  ["userDomainId", "userDomainName"],
  ["projectDomainId", "projectDomainName"],
  ["applicationCredentialId", "applicationCredentialName"],
  ["password", "token", "applicationCredentialSecret", "apiKey", "accessToken"],
];

const choosesCloud = ({ name, authUrl }: CloudArgs) => name !== undefined || authUrl !== undefined;

/** What the stack says of one cloud never goes to another: its password would be sent there. */
function applicable(stack: CloudArgs, own: CloudArgs): CloudArgs {
  if (!choosesCloud(own)) return stack;
  const isSame = own.authUrl === undefined ? own.name === stack.name : own.authUrl === stack.authUrl;
  if (isSame) return stack;
  return choosesCloud(stack) ? {} : defined({ region: stack.region });
}

type Cloud = string | CloudArgs | undefined;

/** Anything else is passed on as it is, for the provider to refuse by its path. */
const isCloud = (value: unknown) =>
  value == null || typeof value === "string" || (typeof value === "object" && !Array.isArray(value));

function merge(cloud: Cloud, stack: CloudArgs): CloudArgs {
  const own = typeof cloud === "string" ? { name: cloud } : defined(cloud ?? {});
  const below = { ...applicable(stack, own) };
  for (const keys of ALTERNATIVES) {
    if (keys.some((key) => key in own)) for (const key of keys) delete below[key];
  }
  return { ...below, ...own };
}

function shortest(settings: CloudArgs): OpenStackArgs["cloud"] {
  return Object.keys(settings).some((key) => key !== "name") ? settings : settings.name;
}

/** A resource's arguments, with the stack's `openstack:*` configuration beneath its `cloud` and `region`. */
export function withCloud<Args extends OpenStackArgs>(args: Args): Args {
  const stack = stackSettings();
  const { cloud, region }: OpenStackArgs = args ?? {};
  if (pulumi.Output.isInstance(cloud) || cloud instanceof Promise) {
    // The region stays inside `cloud`: beside it, it would be unknown with it, and preview as a replacement.
    const whole = pulumi.output(cloud) as pulumi.Output<Cloud>;
    return {
      ...args,
      cloud: whole.apply((value) => (isCloud(value) ? shortest(merge(value, stack)) : value)),
    };
  }
  if (!isCloud(cloud)) return args;
  const { region: regionOfCloud, ...settings } = merge(cloud, stack);
  const shared = plainStackSettings();
  if (cloud == null || cloud === (shared.name ?? process.env.OS_CLOUD))
    warnOfDisagreements(shared, region != null);
  return { ...args, cloud: shortest(settings), region: region ?? regionOfCloud };
}
