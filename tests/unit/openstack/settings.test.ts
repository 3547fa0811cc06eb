import assert from "node:assert/strict";
import { searchFolders } from "../../../provider/openstack/settings/files";
import { disagreements } from "../../../provider/openstack/settings/pulumi-openstack";
import { resolveCloud } from "../../../provider/openstack/settings/resolve";
import { machine } from "../../support/clouds";

const CLOUDS = `clouds:
  one:
    auth:
      auth_url: https://one.invalid/v3
      username: ann
      password: "pässword"
      project_id: "0042"
    region_name: north
  horizon:
    auth: {auth_url: "https://two.invalid", username: bob, project_name: web}
    regions: [north, south]
`;

const resolve = (inputs, env = {}, clouds: string | Buffer = CLOUDS) =>
  resolveCloud(inputs, machine({ "project/clouds.yaml": clouds }, env));
const withEntry = (text: string) =>
  resolve({}, {}, `clouds:\n  one:\n    auth_url: https://one.invalid\n${text.replace(/^/gm, "    ")}`);

describe("cloud settings", () => {
  it("take the resource's settings over the entry, and the entry over the variables", () => {
    const env = { OS_CLOUD: "one", OS_USERNAME: "env", OS_REGION_NAME: "env", OS_INTERFACE: "internal" };
    const { values } = resolve({ cloud: { password: "given" } }, env);
    assert.deepEqual(
      [values.password, values.username, values.region_name, values.interface],
      ["given", "ann", "north", "internal"],
    );
    assert.equal(resolve({ cloud: { region: "inner" }, region: "outer" }, env).region, "outer");
  });

  it("let a project's name from above override its id from below", () => {
    const { values } = resolve({ cloud: { name: "one", projectName: "other" } });
    assert.deepEqual([values.project_name, values.project_id], ["other", undefined]);
  });

  it("let one domain from above override the user's and the project's from below", () => {
    const { values } = resolve(
      { cloud: { name: "one", domainName: "corp" } },
      { OS_USER_DOMAIN_ID: "default" },
    );
    assert.deepEqual([values.user_domain_name, values.user_domain_id], ["corp", undefined]);
  });

  it("take from the variables the password that Horizon's file leaves out, and the choice of region", () => {
    const cloud = resolve({}, { OS_CLOUD: "horizon", OS_PASSWORD: "typed", OS_REGION_NAME: "south" });
    assert.deepEqual([cloud.values.password, cloud.region], ["typed", "south"]);
  });

  it("never take a password from variables that describe another cloud", () => {
    for (const other of [{ OS_AUTH_URL: "https://one.invalid" }, { OS_CLOUD: "one" }]) {
      for (const cloud of ["horizon", { authUrl: "https://two.invalid", username: "bob" }]) {
        assert.throws(
          () => resolve({ cloud }, { ...other, OS_PASSWORD: "typed" }),
          /gives no password.*OS_PASSWORD/,
        );
      }
    }
  });

  it("log in with the secret that the highest source gives", () => {
    const typeOf = (cloud) => resolve({ cloud }, { OS_CLOUD: "one", OS_AUTH_TYPE: "password" }).authType;
    assert.equal(
      typeOf({ applicationCredentialId: "i", applicationCredentialSecret: "s" }),
      "v3applicationcredential",
    );
    assert.equal(typeOf({ token: "t" }), "token");
    assert.equal(typeOf({ apiKey: "k" }), "rackspace_apikey");
    assert.equal(typeOf({ password: "p" }), "password");
  });

  it("take a profile's auth_url from clouds-public.yaml, the entry, its region or the program", () => {
    const entry = (more: string) => `clouds: {one: {profile: acme, username: u, password: p, ${more}}}`;
    const url = "https://acme.invalid/v3";
    const known = `public-clouds: {acme: {auth: {auth_url: "https://{region_name}.invalid/v3"}, regions: [acme]}}`;
    const files = { "project/clouds.yaml": entry(""), "project/clouds-public.yaml": known };
    const clouds = [
      resolveCloud({}, machine(files)),
      resolve({}, {}, entry(`auth: {auth-url: "${url}"}`)),
      resolve({}, {}, entry(`regions: [{name: r, values: {auth: {auth_url: "${url}"}}}]`)),
      resolve({ cloud: { name: "one", authUrl: url } }, {}, entry("")),
    ];
    for (const cloud of clouds) assert.equal(cloud.authUrl, url);
    assert.throws(() => resolve({ cloud: "one" }, { OS_AUTH_URL: url }, entry("")), /add auth\.auth_url/);
  });

  it("take a ready token for a login that cannot be done here", () => {
    for (const type of ["v3oauth1", "v3samlpassword", "v3multifactor"]) {
      const clouds = `clouds: {one: {auth_type: ${type}, auth: {auth_url: "https://one.invalid", password: p}}}`;
      const { method, values } = resolve({}, { OS_TOKEN: "ready" }, clouds);
      assert.deepEqual([method, values.token, values.password], ["token", "ready", undefined]);
    }
  });

  it("warn of a key that is close to a known one, and of no other", () => {
    const keys =
      "regoin_name region cacerts image_endpoint_overide volumev2_endpoint_override networks name log_file";
    const entry = { auth: { auth_url: "https://one.invalid", username: "u", pasword: "hush" } };
    const one = { ...entry, ...Object.fromEntries(keys.split(" ").map((key) => [key, "x"])) };
    const warnings: string[] = [];
    const files = machine({ "project/clouds.json": JSON.stringify({ clouds: { one } }) });
    assert.throws(() => resolveCloud({}, files, (warning) => warnings.push(warning)), /gives no password/);
    assert.deepEqual(
      warnings.map((warning) => /key "(.*?)" of cloud "one".* "(.*)"/.exec(warning)!.slice(1).join(" ")),
      [
        "regoin_name region_name",
        "region region_name",
        "cacerts cacert",
        "image_endpoint_overide image_endpoint_override",
        "pasword password",
      ],
    );
  });

  it("say where @pulumi/openstack would go elsewhere, and which setting ends that", () => {
    const said = (stack, env, hasOwnRegion = false) =>
      disagreements(stack, hasOwnRegion, machine({ "project/clouds.yaml": CLOUDS }, env)).join("\n");
    const south = { OS_CLOUD: "one", OS_REGION_NAME: "south" };
    assert.match(
      said({}, south),
      /OS_REGION_NAME \(south\), but .* uses north.*config set openstack:region north/,
    );
    const own = { authUrl: "https://other.invalid", username: "ann", password: "hush" };
    assert.match(said(own, { OS_CLOUD: "one" }), /uses openstack:authUrl, but .* unset OS_CLOUD/);
    assert.match(
      said({ name: "one", projectName: "web" }, {}),
      /uses openstack:tenantName, .* unset openstack:cloud/,
    );
    const agreeing = [
      said({ region: "north" }, south),
      said({}, south, true),
      said({ password: "p" }, { ...south, OS_CLOUD: "horizon" }),
      said({ ...own, authUrl: "https://one.invalid" }, { OS_CLOUD: "one" }),
      said(own, { OS_REGION_NAME: "south" }),
    ];
    assert.deepEqual(agreeing, ["", "", "", "", ""]);
  });

  it("are looked for in macOS's own folders too", () => {
    assert.deepEqual(searchFolders({ env: { HOME: "/h" }, cwd: "/p", platform: "darwin" }), [
      "/p",
      "/h/Library/Application Support/openstack",
      "/h/.config/openstack",
      "/Library/Application Support/openstack",
      "/etc/openstack",
    ]);
  });

  it("say what is missing, and where to put it", () => {
    assert.throws(
      () => resolve({}),
      /no OpenStack cloud is chosen.*openstack:cloud.*clouds\.yaml: one, horizon/,
    );
    assert.throws(() => resolve({ cloud: "constructor" }), /no cloud named "constructor".*one, horizon/);
    assert.throws(
      () => withEntry("auth_type: v3oauth1"),
      /"v3oauth1" of cloud "one" is not supported.*OS_TOKEN/,
    );
    assert.throws(
      () => withEntry("auth_type: v3oidcaccesstoken\naccess_token: t"),
      /no identity_provider.*cloud\.identityProvider/,
    );
    assert.throws(
      () => withEntry("token: t\ninsecure: perhaps"),
      /insecure in cloud "one" must be true or false/,
    );
    assert.throws(
      () => resolve({}, {}, "clouds: {one: {profile: acme}}"),
      /profile "acme".*add auth\.auth_url/,
    );
    for (const authUrl of ["one.invalid:5000", "ftp://one.invalid", "https://ann:pw@one.invalid"]) {
      assert.throws(() => resolve({ cloud: { authUrl, token: "t" } }), /auth_url .* must be an http/);
    }
  });
});

describe("clouds.yaml", () => {
  const marked = `\uFEFF${CLOUDS}`;
  const saved = {
    "a byte-order mark": marked,
    CRLF: CLOUDS.replaceAll("\n", "\r\n"),
    "CR alone": CLOUDS.replaceAll("\n", "\r"),
    "UTF-16": Buffer.from(marked, "utf16le"),
    "big-endian UTF-16": Buffer.from(marked, "utf16le").swap16(),
    "a comment in Windows-1252": Buffer.concat([Buffer.from("# née\n", "latin1"), Buffer.from(CLOUDS)]),
    "no quotes": CLOUDS.replaceAll('"', ""),
    "a YAML 1.1 directive and an end mark": `%YAML 1.1\n---\n${CLOUDS.replaceAll('"', "")}...\n`,
    "a trailing document mark": `${CLOUDS}---\n`,
    "explicit tags": CLOUDS.replace('"0042"', "!!str 0042"),
  };
  for (const [form, content] of Object.entries(saved)) {
    it(`reads the same with ${form}`, () => {
      assert.deepEqual(resolve({ cloud: "one" }, {}, content).values, resolve({ cloud: "one" }).values);
    });
  }

  it("is refused by the path of a password that is not UTF-8", () => {
    assert.throws(
      () => resolve({ cloud: "one" }, {}, Buffer.from(CLOUDS, "latin1")),
      /line 6: clouds\.one\.auth\.password has bytes that are not UTF-8 text\. Save the file as UTF-8/,
    );
  });

  it("keeps the name of a cloud that YAML would take for a boolean or a number", () => {
    for (const cloud of ["no", "010"]) {
      assert.equal(resolve({ cloud }, {}, CLOUDS.replace("one:", `${cloud}:`)).values.username, "ann");
    }
  });

  it("keeps as text what YAML would take for a number, a date or a boolean", () => {
    const { values, tls } = withEntry(
      "username: 2020-01-01\npassword: 0123\nproject_id: 1e5\nregion_name: NO\nverify: Off\ncacert: ~",
    );
    assert.deepEqual(
      [values.username, values.password, values.project_id, values.region_name],
      ["2020-01-01", "0123", "1e5", "NO"],
    );
    assert.deepEqual([tls.insecure, tls.caCert], [true, undefined]);
  });

  it("is refused by its line when it is not valid, and no password is quoted", () => {
    for (const password of ['"hush', "*hush", "!hush", "@hush", "hush: x: y", "{{ hush }}", "{hush}"]) {
      assert.throws(
        () => withEntry(`username: ann\npassword: ${password}`),
        ({ message }) => /clouds\.yaml.* line [56]/.test(message) && !message.includes("hush"),
        password,
      );
    }
    assert.throws(() => withEntry("\u00a0\u00a0token: t"), /line 4: .*\(a no-break space\)/);
    assert.throws(() => withEntry("{% if a %}"), /line 4: this is not valid YAML.*render any Jinja/);
    assert.throws(() => resolve({}, {}, "- one"), /must be a YAML map/);
  });

  it("is refused when it is huge, or its aliases make it so", () => {
    const levels = Array.from({ length: 12 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n}, `.repeat(9)}]`);
    assert.throws(
      () => resolve({}, {}, ["l0: &l0 x", ...levels].join("\n")),
      /aliases expanded, the file is over the limit/,
    );
    assert.throws(() => resolve({}, {}, "clouds: &all {one: *all}"), /an alias holds itself/);
    assert.throws(() => resolve({}, {}, Buffer.alloc(5 * 2 ** 20, "#")), /over 4 MiB/);
  });
});
