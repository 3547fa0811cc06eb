/** The lab has no Keystone v2.0 and no identity provider. These servers follow the API references. */
import assert from "node:assert/strict";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { sessionOf } from "../../support/clouds";
import { listen } from "../../support/servers";

type Route = (body: string, headers) => [status: number, body: unknown, headers?: object];

function serve(routes: (url: string) => Record<string, Route>) {
  const site = { url: "", bodies: [] as string[] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    site.bodies.push(body);
    const route = routes(site.url)[`${request.method} ${request.url}`];
    const [status, reply, headers] = route?.(body, request.headers) ?? [404, {}];
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(reply));
  });
  before(async () => {
    await listen(server);
    site.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  });
  after(() => server.close().closeAllConnections());
  return site;
}

const refusal = (message: string): ReturnType<Route> => [401, { error: { code: 401, message } }];

describe("Keystone v2.0", () => {
  const site = serve((url) => ({
    "GET /": () => [300, { versions: { values: [{ id: "v3.4" }, { id: "v2.0" }] } }],
    "POST /v2.0/tokens": (body) => {
      const { passwordCredentials, "RAX-KSKEY:apiKeyCredentials": key } = JSON.parse(body).auth;
      if (passwordCredentials?.password !== "pw" && key?.apiKey !== "key")
        return refusal("Invalid user / password");
      const serviceCatalog = [
        { type: "compute", name: "cloudServers", endpoints: [{ publicURL: `${url}/first/v1.0/7` }] },
        {
          type: "compute",
          name: "cloudServersOpenStack",
          endpoints: ["DFW", "ORD"].map((region) => ({
            region,
            publicURL: `${url}/${region}/v2/7`,
            internalURL: `${url}/inner/${region}/v2/7`,
          })),
        },
      ];
      const token = { id: "t2", expires: "2999-01-01T00:00:00Z", tenant: { id: "7", name: "web" } };
      return [200, { access: { token, user: { id: "u" }, serviceCatalog } }];
    },
    "GET /inner/ORD/v2/7/servers": (_, headers) =>
      headers["x-auth-token"] === "t2" ? [200, { servers: [1] }] : refusal("no"),
  }));
  const lastLogin = () => JSON.parse(site.bodies.findLast(Boolean)!).auth;

  it("takes a password, however the URL or the settings point to v2.0", async () => {
    const ways = [
      { authUrl: `${site.url}/v2.0/` },
      { authUrl: `${site.url}/v2.0/tokens` },
      { authUrl: site.url, authType: "v2password" },
      { authUrl: site.url, identityApiVersion: "2" },
      { authUrl: site.url },
    ];
    for (const [index, way] of ways.entries()) {
      const username = `ann${index}`;
      const session = await sessionOf({ cloud: { ...way, username, password: "pw", projectName: "web" } });
      assert.equal(session.projectId, "7");
      assert.deepEqual(lastLogin(), { passwordCredentials: { username, password: "pw" }, tenantName: "web" });
    }
  });

  it("takes an API key, and finds a service by its name, region and interface", async () => {
    const routing = { interface: "internalURL", serviceNames: { compute: "cloudServersOpenStack" } };
    const session = await sessionOf({
      cloud: { authUrl: site.url, username: "ann", apiKey: "key", ...routing },
      region: "ORD",
    });
    assert.deepEqual(lastLogin(), { "RAX-KSKEY:apiKeyCredentials": { username: "ann", apiKey: "key" } });
    assert.deepEqual(await session.service("compute").list("/servers", "servers"), [1]);
  });

  it("quotes its refusal", async () => {
    const cloud = { authUrl: `${site.url}/v2.0`, username: "ann", password: "wrong" };
    await assert.rejects(
      sessionOf({ cloud }),
      /could not log in.*401 Unauthorized: Invalid user \/ password/,
    );
  });
});

describe("OpenID Connect", () => {
  const grants: object[] = [];
  const site = serve((url) => ({
    "GET /.well-known/openid-configuration": () => [200, { token_endpoint: `${url}/token` }],
    "POST /token": (body, { authorization }) => {
      const form = Object.fromEntries(new URLSearchParams(body));
      grants.push({ ...form, ...(authorization && { basic: atob(authorization.replace("Basic ", "")) }) });
      if (form.password === "wrong")
        return [400, { error: "invalid_grant", error_description: "Bad password" }];
      return [200, { access_token: "access", id_token: "other", token_type: "Bearer" }];
    },
    "POST /v3/OS-FEDERATION/identity_providers/my%20idp/protocols/openid/auth": (_, { authorization }) =>
      authorization === "Bearer access"
        ? [201, { token: {} }, { "x-subject-token": "unscoped" }]
        : refusal("Bad bearer"),
    "POST /v3/auth/tokens": (body) => {
      const { identity, scope } = JSON.parse(body).auth;
      if (identity.token?.id !== "unscoped") return refusal("Bad token");
      return [
        201,
        { token: { user: { id: "u" }, project: scope.project, catalog: [] } },
        { "x-subject-token": "scoped" },
      ];
    },
  }));
  const logIn = async (settings) => {
    const common = { authUrl: site.url, identityProvider: "my idp", protocol: "openid", projectId: "p" };
    assert.equal((await sessionOf({ cloud: { ...common, ...settings } })).projectId, "p");
  };
  const byPassword = () => ({
    authType: "v3oidcpassword",
    discoveryEndpoint: `${site.url}/.well-known/openid-configuration`,
    clientId: "cli",
    username: "ann",
    password: "p&w =",
  });

  it("logs in by password, with a public or a confidential client", async () => {
    const grant = { grant_type: "password", username: "ann", password: "p&w =", scope: "openid profile" };
    await logIn(byPassword());
    assert.deepEqual(grants.at(-1), { ...grant, client_id: "cli" });
    await logIn({ ...byPassword(), clientSecret: "s" });
    assert.deepEqual(grants.at(-1), { ...grant, basic: "cli:s" });
  });

  it("logs in by client credentials", async () => {
    const client = { clientId: "robot", clientSecret: "s", openidScope: "openid" };
    await logIn({ authType: "v3oidcclientcredentials", accessTokenEndpoint: `${site.url}/token`, ...client });
    assert.deepEqual(grants.at(-1), { grant_type: "client_credentials", scope: "openid", basic: "robot:s" });
  });

  it("logs in by an access token, without asking the provider", async () => {
    const before = grants.length;
    await logIn({ accessToken: "access" });
    assert.equal(grants.length, before);
  });

  it("says which side refused", async () => {
    await assert.rejects(
      logIn({ ...byPassword(), password: "wrong" }),
      /The identity provider: POST .* 400 .*Bad password/,
    );
    await assert.rejects(
      logIn({ ...byPassword(), accessTokenType: "id_token" }),
      /Keystone: POST .*Bad bearer/,
    );
  });
});
