/** Both sides only resolve settings here. No host that a sample names is contacted. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { interfacesOf, overrideOf, serviceSetting } from "../../../provider/openstack/catalog";
import { resolveCloud } from "../../../provider/openstack/settings/resolve";
import { execFileSync } from "../../support/child-process";
import { machine } from "../../support/clouds";
import { labSetting } from "../../support/scratch";

const auth = (host: string, more = "") =>
  `auth: {auth_url: "https://${host}.invalid/v3", username: ann, password: pw, project_name: web${more}}`;
const file = (host: string) => `clouds: {one: {${auth(host)}}}`;
const json = (host: string) =>
  JSON.stringify(
    { clouds: { one: { auth: { auth_url: `https://${host}.invalid`, token: "t" }, auth_type: "token" } } },
    null,
    "\t",
  );
const entry = (text: string) => ({
  "project/clouds.yaml": `clouds:\n  one:\n${text.replace(/^/gm, "    ")}\n  two: {}`,
});

const REGIONS = entry(`${auth("a")}
interface: public
regions:
  - name: north
    values: {interface: internal, compute_endpoint_override: "https://{region_name}.invalid/v2.1"}
  - name: south
    values: {auth: {auth_url: "https://south.invalid/v3", project_name: other}}
  - west`);

const PROFILE = {
  "site/openstack/clouds-public.yaml": `public-clouds:
  acme:
    auth: {auth_url: "https://{region_name}.acme.invalid/v3", user_domain_name: customers}
    regions: [ams, fra]
    compute_service_name: servers
    volume_endpoint_override: https://disks.invalid/v3`,
};

const OPENRC = {
  OS_AUTH_URL: "https://rc.invalid:5000/v3",
  OS_USERNAME: "ann",
  OS_PASSWORD: "p{w} $1",
  OS_TENANT_NAME: "web",
  OS_USER_DOMAIN_NAME: "Default",
  OS_PROJECT_DOMAIN_ID: "default",
  OS_REGION_NAME: "north",
  OS_ENDPOINT_TYPE: "internal",
  OS_CACERT: "/etc/ca.pem",
};

interface Case {
  files?: Record<string, string>;
  env?: Record<string, string>;
  cloud?: string;
  region?: string;
}

const CASES: Record<string, Case> = {
  "the only cloud of the only file": { files: { "site/openstack/clouds.yaml": file("site") } },
  "the user's file before the site's": {
    files: { ".config/openstack/clouds.yml": file("user"), "site/openstack/clouds.yaml": file("site") },
  },
  "the working folder before the user's": {
    files: { "project/clouds.json": json("here"), ".config/openstack/clouds.yaml": file("user") },
  },
  XDG_CONFIG_HOME: {
    files: { "x/openstack/clouds.yaml": file("xdg"), ".config/openstack/clouds.yaml": file("user") },
    env: { XDG_CONFIG_HOME: "~/x" },
  },
  "OS_CLIENT_CONFIG_FILE and OS_CLIENT_SECURE_FILE": {
    files: {
      a: file("named"),
      b: "clouds: {one: {auth: {password: b}}}",
      "project/clouds.yaml": file("here"),
    },
    env: { OS_CLIENT_CONFIG_FILE: "~/a", OS_CLIENT_SECURE_FILE: "~/b", OS_CLOUD: "one" },
  },
  "an OS_CLIENT_CONFIG_FILE that is not there": {
    files: { "project/clouds.yaml": file("here") },
    env: { OS_CLIENT_CONFIG_FILE: "~/none" },
  },
  "secure.yaml from another folder": {
    files: {
      ...entry(auth("a")),
      ".config/openstack/secure.yaml": "clouds: {one: {auth: {password: kept}}}",
    },
    cloud: "one",
  },
  "OS_CLOUD before the variables": {
    files: entry(`${auth("a")}\nregion_name: south`),
    env: { ...OPENRC, OS_CLOUD: "one" },
  },
  "the variables before a file that nothing chooses": {
    files: { "project/clouds.yaml": file("a") },
    env: OPENRC,
  },
  "the variables under the name envvars": { env: OPENRC, cloud: "envvars" },
  "an application credential in variables": {
    env: {
      OS_AUTH_URL: "https://rc.invalid",
      OS_AUTH_TYPE: "v3applicationcredential",
      OS_APPLICATION_CREDENTIAL_ID: "id",
      OS_APPLICATION_CREDENTIAL_SECRET: "s",
      OS_INSECURE: "true",
    },
  },
  "the first region and its values": { files: REGIONS, cloud: "one" },
  "a region with its own auth": { files: REGIONS, cloud: "one", region: "south" },
  "a region with no values": { files: REGIONS, cloud: "one", region: "west" },
  "regions with commas": { files: entry(`${auth("a")}\nregion_name: east,west`), cloud: "one" },
  "a profile": {
    files: { ...PROFILE, ...entry("profile: acme\nauth: {username: ann, password: pw, project_id: 42}") },
    cloud: "one",
    region: "fra",
  },
  "a profile under its old key, overruled": {
    files: { ...PROFILE, ...entry(`cloud: acme\n${auth("own")}`) },
    cloud: "one",
  },
  "old spellings": {
    files: entry(`auth_plugin: password
auth: {auth_url: "https://a.invalid/v2.0", username: ann, password: 12345, tenant_name: web, tenant-id: "7"}
endpoint_type: admin
compute_endpoint_type: internal
compute-service-type: legacy
image_endpoint: https://pictures.invalid`),
    cloud: "one",
  },
  "both spellings of the project": { files: entry(auth("a", ", tenant_name: old")), cloud: "one" },
  "credentials outside auth": {
    files: entry(`${auth("a")}\nproject_name: outer\nusername: outer\nuser_domain_name: staff`),
    cloud: "one",
  },
  "one domain for the user and the project": {
    files: entry(auth("a", ", domain_name: corp, user_domain_name: staff")),
    cloud: "one",
  },
  "a token": {
    files: entry('auth_type: v3token\nauth: {auth_url: "https://a.invalid", auth_token: t, project_id: p}'),
    cloud: "one",
  },
  "OpenID Connect": {
    files: entry(`auth_type: v3oidcpassword
${auth("a", ', client_id: c, client_secret: s, identity_provider: i, protocol: openid, discovery_endpoint: "https://i.invalid", openid_scope: openid, project_domain_id: d')}`),
    cloud: "one",
  },
  "a CA and a client certificate": {
    files: entry(`${auth("a")}\ncacert: ~/ca.pem\ncert: /c.pem\nkey: ~/k.pem`),
    cloud: "one",
  },
  "verify: no": { files: entry(`${auth("a")}\nverify: no`), cloud: "one" },
  "anchors and merges": {
    files: {
      "project/clouds.yaml": `base: &base {${auth("a")}, region_name: north}\nclouds:\n  one:\n    <<: *base\n    region_name: south`,
    },
  },
};

const outside = process.env.OUTSIDE_INPUTS;
const sampleEnv = outside ? { OS_CLIENT_CONFIG_FILE: join(outside, "clouds/clouds.yaml") } : undefined;
for (const cloud of outside ? ["_test_cloud_", "_test_cloud_v2_"] : [])
  CASES[`the sample ${cloud}`] = { env: sampleEnv, cloud };

/** The search path is fixed when the loader is imported, so that is done again for each case. */
const ASK = `
import importlib, json, os, sys, warnings
from openstack.config import loader
warnings.simplefilter("ignore")
answers = []
for case in json.load(sys.stdin):
    os.environ.clear(); os.environ.update(case["env"]); os.chdir(case["cwd"])
    cloud = importlib.reload(loader).OpenStackConfig().get_one(case.get("cloud"), region_name=case.get("region", ""))
    verify, cert = cloud.get_requests_verify_args()
    auth = {"openid_scope" if key == "scope" else key: value for key, value in cloud.get_auth_args().items()}
    answers.append({
        "authType": cloud.config["auth_type"], "auth": auth, "region": cloud.get_region_name() or None,
        "verify": verify, "cert": cert,
        "services": [[cloud.get_interface(t), cloud.get_endpoint(t), cloud.get_service_name(t)] for t in ("compute", "image", "volume")],
        "computeType": cloud.get_service_type("compute"),
    })
json.dump(answers, sys.stdout)
`;

const CREDENTIAL_KEY =
  /^(auth_url|user|password|token|project_|application_|client_|identity_provider|protocol|discovery_|openid_)/;

function ours({ cloud, region, ...around }) {
  const { authType, values, tls, ...resolved } = resolveCloud({ cloud, region }, around as never);
  return {
    authType,
    auth: Object.fromEntries(Object.entries(values).filter(([key]) => CREDENTIAL_KEY.test(key))),
    region: resolved.region ?? null,
    verify: !tls.insecure && (tls.caCert ?? true),
    cert: tls.clientCert ? [tls.clientCert, tls.clientKey] : null,
    services: (["compute", "image", "volume"] as const).map((type) => [
      ...interfacesOf(values, type),
      overrideOf(values, type) ?? null,
      serviceSetting(values, type, "service_name") ?? null,
    ]),
    computeType: serviceSetting(values, "compute", "service_type") ?? "compute",
  };
}

describe("cloud settings resolve as in openstacksdk, for", () => {
  let questions, answers;
  before(() => {
    questions = Object.values(CASES).map(({ files, env, cloud, region }) => ({
      ...machine(files, env),
      cloud,
      region,
    }));
    const input = JSON.stringify(questions);
    answers = JSON.parse(execFileSync(labSetting("LAB_PYTHON"), ["-c", ASK], { input, encoding: "utf8" }));
  });

  Object.keys(CASES).forEach((name, index) => {
    it(name, () => assert.deepEqual(ours(questions[index]), answers[index]));
  });

  if (outside) {
    it("the sample _bogus_test_, which is refused by name", () => {
      assert.throws(
        () => resolveCloud({ cloud: "_bogus_test_" }, machine({}, sampleEnv)),
        /auth_type "bogus"/,
      );
    });
  }
});
