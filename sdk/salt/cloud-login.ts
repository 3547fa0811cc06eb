/** Turns a salt-cloud provider into the `cloud` and `region` of a resource. */
import * as pulumi from "@pulumi/pulumi";
import { withoutUndefined } from "../core/inputs";
import type { CloudArgs, OpenStackArgs } from "../openstack/cloud";
import type { Setting } from "./setting";

/** A secret of the stack's configuration, for what Salt kept somewhere that we cannot reach. */
export function stackSecret(key: string, cause: Setting, reason: string): pulumi.Output<string> {
  const name = key.replace(/[^\w-]/g, "-");
  const secret = new pulumi.Config().getSecret(name);
  return secret ?? cause.fail(`${reason} Give it to Pulumi with \`pulumi config set --secret ${name}\`.`);
}

export function credentialOf(setting: Setting): pulumi.Output<string> {
  const key = setting.path.join("-");
  if (setting.matches(/^USE_KEYRING$/)) return stackSecret(key, setting, "is in Salt's keyring.");
  if (setting.matches(/^sdb:\/\//)) return stackSecret(key, setting, "is in Salt's sdb.");
  return setting.secret();
}

function secretOf(provider: Setting): CloudArgs {
  const apiKey = provider.get("password") ? undefined : provider.get("apikey");
  if (apiKey) return { apiKey: credentialOf(apiKey) };
  return { password: credentialOf(provider.require("password", "Give a password or an apikey.")) };
}

function forCompute(setting: Setting | undefined) {
  return setting && { compute: setting.text() };
}

export function loginOf(provider: Setting): OpenStackArgs {
  const region = (provider.get("compute_region") ?? provider.get("region_name"))?.text();
  // Since 2018 the driver of this name reads clouds.yaml.
  const name = provider.get("identity_url") ? undefined : provider.get("cloud");
  if (name) return withoutUndefined({ cloud: name.text(), region });

  const url = provider.require(
    "identity_url",
    "Give Keystone's URL, or name an entry of clouds.yaml as cloud.",
  );
  const cloud = withoutUndefined<CloudArgs>({
    // libcloud took the URL of the very call that logs in.
    authUrl: url.text().replace(/(\/auth)?\/tokens\/?$/, ""),
    username: provider.require("user", "Give the user's name.").text(),
    ...secretOf(provider),
    projectName: provider.get("tenant")?.text(),
    domainName: provider.get("domain")?.text(),
    identityApiVersion: provider.get("auth_version")?.text().replace(/^2$/, "2.0"),
    insecure: provider.get("insecure")?.boolean(),
    serviceNames: forCompute(provider.get("compute_name")),
    serviceTypes: forCompute(provider.get("service_type")),
    endpointOverrides: forCompute(provider.get("base_url")),
  });
  return withoutUndefined({ cloud, region });
}
