import assert from "node:assert/strict";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { readCloudProfiles } from "../../../sdk/salt";
import { runBootstrap } from "../../support/bootstrap";
import { registrationsOf } from "../../support/program";
import { cloud, saltFile } from "../../support/salt";
import { scratchFolder, withEnv } from "../../support/scratch";

const PROVIDER = {
  driver: "openstack",
  identity_url: "https://id.example.org/v2.0/tokens",
  user: "ann",
  password: "hunter2",
  minion: { master: "master.example.org" },
};
const PROFILE = { provider: "east", image: "debian", size: "small" };

/** The same value, with each secret as `{ secret }`. */
async function shown(value) {
  if (pulumi.Output.isInstance(value)) {
    assert.ok(await pulumi.isSecret(value));
    return { secret: await value.promise() };
  }
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return Promise.all(value.map(shown));
  return Object.fromEntries(
    await Promise.all(Object.entries(value).map(async ([k, v]) => [k, await shown(v)])),
  );
}

function read(profile = {}, provider = {}, folder?: string) {
  const { profiles, warnings } = cloud(
    { east: { ...PROVIDER, ...provider } },
    { web: { ...PROFILE, ...profile } },
    {},
    folder,
  );
  return { ...profiles.web, warnings };
}

async function withSecrets<T>(secrets: Record<string, string>, work: () => T) {
  const config = Object.fromEntries(Object.entries(secrets).map(([key, value]) => [`tests:${key}`, value]));
  let result;
  await registrationsOf(async () => (result = await shown(work())), {
    config,
    secretConfig: Object.keys(config),
  });
  return result;
}

describe("readCloudProfiles", () => {
  it("keeps the driver's defaults, with no warning", async () => {
    assert.deepEqual(await shown(read()), {
      args: {
        cloud: { authUrl: "https://id.example.org/v2.0", username: "ann", password: { secret: "hunter2" } },
        image: "debian",
        flavor: "small",
        metadata: { profile: "web" },
        floatingIp: { reuseFree: true, optional: true },
        sshInterface: "public",
        deleteOnFailure: true,
      },
      opts: {},
      bootstrap: { user: "root", saltMinion: { master: "master.example.org" } },
      saltInterface: "public",
      warnings: "",
    });
  });

  it("reads every key of a provider", async () => {
    const { args, warnings } = read(
      {},
      {
        driver: undefined,
        provider: "openstack",
        password: undefined,
        apikey: "0123",
        tenant: 123456,
        compute_region: "DFW",
        compute_name: "cloudServersOpenStack",
        service_type: "compute_legacy",
        base_url: "https://nova.example.org/v2/123456",
        insecure: "True",
      },
    );
    assert.deepEqual([args.region, warnings], ["DFW", ""]);
    assert.deepEqual(await shown(args.cloud), {
      authUrl: "https://id.example.org/v2.0",
      username: "ann",
      apiKey: { secret: "0123" },
      projectName: "123456",
      insecure: true,
      serviceNames: { compute: "cloudServersOpenStack" },
      serviceTypes: { compute: "compute_legacy" },
      endpointOverrides: { compute: "https://nova.example.org/v2/123456" },
    });
  });

  it("reads every key of a profile, and the files that it names", async () => {
    const folder = scratchFolder();
    for (const name of ["key", "motd", "user-data"]) saltFile(`the ${name}\n`, name, folder);
    const profile = {
      ssh_key_name: "ann",
      ssh_key_file: "~/key",
      ssh_username: "debian",
      security_groups: "default, web,",
      availability_zone: "z1",
      networks: [{ fixed: ["one", "two"] }, { floating: ["public"] }],
      files: { "/etc/motd": "motd" },
      userdata_file: join(folder, "user-data"),
      config_drive: true,
      metadata: { tier: 1 },
      ssh_interface: "private_ips",
      salt_interface: "public_ips",
      protocol: "ipv6",
      ignore_cidr: "192.168.50.0/24",
      rackconnect: true,
      managedcloud: true,
      wait_for_ip_timeout: "300",
      keysize: 4096,
      minion: { log_level: "info", grains: { a: 1 } },
      grains: { b: 2 },
    };
    const { args, ...rest } = await withEnv({ HOME: folder }, () => shown(read(profile, {}, folder)));
    const { cloud: _cloud, image, flavor, deleteOnFailure, ...stated } = args;
    assert.deepEqual(stated, {
      keyName: "ann",
      securityGroups: ["default", "web"],
      availabilityZone: "z1",
      networks: [{ network: "one" }, { network: "two" }],
      floatingIp: { pool: "public", reuseFree: true },
      files: [{ path: "/etc/motd", content: "the motd\n" }],
      userData: "the user-data\n",
      configDrive: true,
      metadata: { tier: "1" },
      sshInterface: "private",
      ipVersion: 6,
      ignoreCidrs: ["192.168.50.0/24"],
      waitForMetadata: {
        rackconnect_automation_status: "DEPLOYED",
        rax_service_level_automation: "Complete",
      },
    });
    const config = { log_level: "info", grains: { a: 1, b: 2 } };
    assert.deepEqual(rest, {
      opts: { customTimeouts: { create: "300s" } },
      bootstrap: {
        user: "debian",
        privateKey: { secret: "the key\n" },
        saltMinion: { master: "master.example.org", config, keySizeBits: 4096 },
      },
      saltInterface: "public",
      warnings: "",
    });
  });

  it("looks for an idle floating IP only with no networks and a public interface", () => {
    assert.equal(read({ ssh_interface: "private_ips" }).args.floatingIp, undefined);
    assert.equal(read({}, { networks: [{ fixed: ["lan"] }] }).args.floatingIp, undefined);
  });

  it("lets a profile's settings win over its provider's", () => {
    const { args, warnings } = read({ security_groups: ["b"] }, { security_groups: "a", ssh_key_name: "k" });
    assert.deepEqual([args.securityGroups, args.keyName, warnings], [["b"], "k", ""]);
  });

  it("gives Bootstrap the login and the minion", async () => {
    const key = "-----BEGIN OPENSSH PRIVATE KEY-----\n";
    const { bootstrap } = read({ ssh_key_file: saltFile(key, "key"), ssh_username: "debian", keysize: 4096 });
    const { command } = await runBootstrap({ ...bootstrap, connection: { host: "192.0.2.7" } });
    assert.deepEqual([command.connection.user, command.connection.privateKey], ["debian", key]);
    assert.match(command.stdin, /master\.example\.org/);
  });

  it("has no bootstrap with deploy: false", () => {
    assert.equal(read({ deploy: false }).bootstrap, undefined);
  });

  it("imports instance_id, and sets only what the profile says", () => {
    const { args, opts } = read({ instance_id: "1234", image: undefined, size: undefined });
    assert.deepEqual([opts, Object.keys(args)], [{ import: "1234" }, ["cloud", "sshInterface"]]);
  });

  it("asks for a Pulumi secret in place of the keyring", async () => {
    const keyring = () => read({}, { password: "USE_KEYRING" }).args.cloud.password;
    await assert.rejects(withSecrets({}, keyring), /line 5: .*`pulumi config set --secret east-password`/);
    assert.deepEqual(await withSecrets({ "east-password": "s3" }, keyring), { secret: "s3" });
  });

  it("manages an imported server's password as a Pulumi secret with change_password", async () => {
    const adopted = () => read({ instance_id: "1234", change_password: true });
    await assert.rejects(withSecrets({}, adopted), /present password.* --secret web-admin-password/);
    const { args, bootstrap } = await withSecrets({ "web-admin-password": "s3" }, adopted);
    assert.deepEqual([args.adminPassword, bootstrap.password], [{ secret: "s3" }, { secret: "s3" }]);
  });

  it("follows extends through providers and profiles, and leaves out what is only a base", () => {
    const providers = {
      shared: [{ driver: "ec2" }, { ...PROVIDER, compute_region: "one" }],
      west: { extends: "shared:openstack", compute_region: "two" },
    };
    const { profiles, warnings } = cloud(providers, {
      large: { extends: "small", size: "l", minion: { grains: { b: 2 } } },
      small: { extends: "base", size: "s" },
      base: { provider: "west:openstack", image: "debian", minion: { grains: { a: 1 } } },
      amazon: { provider: "shared:ec2", ami: "x" },
    });
    assert.deepEqual(Object.keys(profiles), ["large", "small"]);
    const { args, bootstrap } = profiles.large;
    assert.deepEqual(
      [args.region, args.image, args.flavor, args.metadata],
      ["two", "debian", "l", { profile: "large" }],
    );
    assert.deepEqual(bootstrap.saltMinion.config, { grains: { a: 1, b: 2 } });
    assert.match(
      warnings,
      /^.*amazon: is skipped, since the driver of shared is ec2.*\n.*shared: is not used by any.*$/,
    );
  });

  it("reads the .conf files in a .d folder, named or beside the file", () => {
    const folder = scratchFolder();
    saltFile({ east: PROVIDER }, "cloud.providers.d/east.conf", folder);
    saltFile("not: [yaml", "cloud.providers.d/east.conf.bak", folder);
    saltFile("# Nothing yet.\n", "cloud.profiles", folder);
    saltFile({ web: PROFILE }, "cloud.profiles.d/web.conf", folder);
    for (const providers of ["cloud.providers", "cloud.providers.d"]) {
      const profiles = readCloudProfiles(join(folder, providers), join(folder, "cloud.profiles"));
      assert.equal(profiles.web.args.flavor, "small");
    }
  });

  it("reads only the profiles asked for", () => {
    const files = [
      { east: PROVIDER },
      { web: PROFILE, other: { ...PROFILE, ssh_key_file: "gone" } },
    ] as const;
    assert.deepEqual(Object.keys(cloud(...files, { profiles: ["web"] }).profiles), ["web"]);
    assert.throws(() => cloud(...files, { profiles: ["db"] }), /no profile "db". Use one of: web, other/);
  });

  it("takes the name of a cloud in clouds.yaml from a provider of the newer driver", () => {
    const { args } = cloud({ east: { driver: "openstack", cloud: "c", region_name: "r" } }, { web: PROFILE })
      .profiles.web;
    assert.deepEqual([args.cloud, args.region], ["c", "r"]);
  });

  for (const [what, profile, provider, warning] of [
    ["a profile's unused key", { script: "x" }, {}, /cloud.profiles, line 5: .*script: is not used/],
    [
      "a provider's unused key, without its value",
      {},
      { apikey: "hunter3" },
      /providers, line 8: .*apikey: is not used\.$/,
    ],
    ["a second floating pool", { networks: [{ floating: ["a", "b"] }] }, {}, /gets one floating IP/],
    ["a small key", { keysize: 1024 }, {}, /keysize: is too small/],
    ["change_password on a new server", { change_password: true }, {}, /counts only with instance_id/],
    ["no master", {}, { minion: undefined }, /web: has no master/],
  ] as const) {
    it(`warns of ${what}`, () => assert.match(read(profile, provider).warnings, warning));
  }

  for (const [what, profile, provider, message] of [
    [
      "a missing key file, even with no deploy",
      { ssh_key_file: "k.pem", deploy: false },
      {},
      /line 5: web:ssh_key_file: .*k.pem does not exist/,
    ],
    ["missing user data", { userdata_file: "u" }, {}, /userdata_file: .* does not exist/],
    ["an unknown provider", { provider: "west" }, {}, /provider: "west" is not defined. Use one of: east/],
    ["extending nothing", { extends: "base" }, {}, /extends: "base" is not defined/],
    ["extending itself", { extends: "web" }, {}, /extends: leads back/],
    ["a misspelt driver", {}, { driver: "OpenStack" }, /east:driver: .* Write exactly openstack/],
    ["no size", { size: undefined }, {}, /web: has no size/],
    ["no password", {}, { password: undefined }, /east: has no password.* apikey/],
    ["metadata that is no map", { metadata: "a=b" }, {}, /metadata: must be a map/],
    ["an unknown interface", { ssh_interface: "public" }, {}, /not one of: public_ips, private_ips/],
  ] as const) {
    it(`refuses ${what}`, () => assert.throws(() => read(profile, provider), message));
  }
});
