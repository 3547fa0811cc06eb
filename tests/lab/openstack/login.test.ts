import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ZunContainer } from "../../../sdk/zun/container";
import { sessionOf, watchedOperation } from "../../support/clouds";
import { Front } from "../../support/front";
import { endpoint, labAuth, labSettings, login, must, show } from "../../support/openstack";
import { callInProcess } from "../../support/provider-process";
import { scratchFolder, uniqueName, withEnv } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { assertNoTrace } from "../../support/wire";

const asAdmin = (method: string, path: string, body?: unknown) =>
  must("identity", method, path, body, { cloud: "lab-admin" });
const networksOf = (session) =>
  session.service("network").list("/networks", "networks", { query: { name: "private" } });

describe("logging in to Keystone", () => {
  let projectId: string;
  let front: Front;
  before(async () => ({ projectId } = await login()));
  beforeEach(async () => (front = await Front.before(labAuth().auth_url)));
  afterEach(() => front.close());

  const logins = () => front.seen.filter(({ path }) => path === "/v3/auth/tokens").length;
  async function assertReachesTheLab(cloud) {
    const session = await sessionOf({ cloud });
    assert.equal(session.projectId, projectId);
    assert.equal((await networksOf(session)).length, 1);
    return session;
  }

  it("works by password with no version in the URL and no domain, and is the same location by any URL", async () => {
    const { domainName, ...settings } = labSettings();
    const { location } = await assertReachesTheLab({ ...settings, authUrl: `${front.origin}/` });
    assert.deepEqual(location.key, (await sessionOf({ cloud: "lab" })).location.key);
  });

  it("works by a token, as it is or scoped again", async () => {
    const { token } = await login();
    await assertReachesTheLab({ authUrl: front.url, token });
    await assertReachesTheLab({ authUrl: front.url, token, projectId });
  });

  it("works under a trust, in the trustor's project", async () => {
    const [trustor, trustee] = [await login(), await login("lab-other")];
    const { trust } = await must("identity", "POST", "/OS-TRUST/trusts", {
      trust: {
        trustor_user_id: trustor.userId,
        trustee_user_id: trustee.userId,
        project_id: projectId,
        roles: [{ name: "member" }],
        impersonation: false,
      },
    });
    try {
      await assertReachesTheLab({ name: "lab-other", trustId: trust.id });
    } finally {
      await must("identity", "DELETE", `/OS-TRUST/trusts/${trust.id}`);
    }
  });

  it("works by an application credential's id or name, but only for its own project", async () => {
    const path = `/users/${(await login()).userId}/application_credentials`;
    const made = await must("identity", "POST", path, { application_credential: { name: uniqueName("a") } });
    const { id, name, secret } = made.application_credential;
    const cloud = { authUrl: front.url, applicationCredentialSecret: secret };
    try {
      await assertReachesTheLab({ ...cloud, applicationCredentialId: id });
      await assertReachesTheLab({
        ...cloud,
        applicationCredentialName: name,
        username: "lab",
        projectName: "lab",
      });
      const elsewhere = sessionOf({ cloud: { ...cloud, applicationCredentialId: id, projectName: "other" } });
      await assert.rejects(
        elsewhere,
        /asks for the project other, but its application credential belongs to lab/,
      );
    } finally {
      await must("identity", "DELETE", `${path}/${id}`);
    }
  });

  it("happens once for any number of resources and regions, and has its secrets hidden", async () => {
    const [cloud, operation] = [{ ...labSettings(), authUrl: front.url }, watchedOperation()];
    const sessions = await Promise.all(
      Array.from({ length: 20 }, (_, n) =>
        sessionOf({ cloud, region: n % 2 ? "RegionTwo" : undefined }, operation),
      ),
    );
    await networksOf(sessions[0]);
    assert.equal(logins(), 1);
    assert.ok(operation.hidden.includes(cloud.password));
    assert.ok(operation.hidden.some((secret) => String(secret).startsWith("gAAAA")));
  });

  it("is tried once with a wrong password, however many resources have it", async () => {
    const cloud = { ...labSettings(), authUrl: front.url, password: "wrong" };
    const refused = () =>
      assert.rejects(
        sessionOf({ cloud }),
        /could not log in with the cloud settings\. Keystone: POST .* 401/,
      );
    await Promise.all([refused(), refused()]);
    await refused();
    assert.equal(logins(), 1);
  });

  it("says what to check when Keystone, or a service, cannot be reached", async () => {
    front.close();
    const cloud = { ...labSettings(), maxRetries: 0 };
    await assert.rejects(
      sessionOf({ cloud: { ...cloud, authUrl: front.url } }),
      /Keystone: POST .*ECONNREFUSED.* Check this address in the cloud settings, .*VPN/,
    );
    await assert.rejects(
      networksOf(await sessionOf({ cloud: { ...cloud, endpointOverrides: { network: front.origin } } })),
      /Neutron: GET .*ECONNREFUSED.* cloud\.interface or cloud\.endpointOverrides/,
    );
  });

  it("tells a user who needs a second factor what to do", async () => {
    const options = { multi_factor_auth_enabled: true, multi_factor_auth_rules: [["password", "token"]] };
    const { user } = await asAdmin("POST", "/users", {
      user: { name: uniqueName("u"), password: "first", options },
    });
    try {
      await assert.rejects(
        sessionOf({ cloud: { authUrl: front.url, userId: user.id, password: "first" } }),
        /needs a second factor\. Use an application credential/,
      );
    } finally {
      await asAdmin("DELETE", `/users/${user.id}`);
    }
  });

  it("happens again when the token is about to expire", async () => {
    front.amend = (headers) => (headers.date = "Tue, 01 Jan 2999 00:00:00 GMT");
    const session = await sessionOf({ cloud: { ...labSettings(), authUrl: front.url } });
    front.amend = undefined;
    await networksOf(session);
    await networksOf(session);
    assert.equal(logins(), 2);
  });

  it("happens once more on a 401, for all the calls that met it, and no more than once", async () => {
    const neutron = await Front.before(await endpoint("network"));
    try {
      const session = await sessionOf({
        cloud: { ...labSettings(), authUrl: front.url, endpointOverrides: { network: neutron.url } },
      });
      neutron.next({ status: 401 }, { status: 401 }, { status: 401 });
      await Promise.all([networksOf(session), networksOf(session), networksOf(session)]);
      assert.equal(logins(), 2);
      neutron.next({ status: 401 }, { status: 401 });
      await assert.rejects(networksOf(session), /Neutron: GET .* 401/);
    } finally {
      neutron.close();
    }
  });

  it("names the regions and the endpoints that there are", async () => {
    await assert.rejects(
      sessionOf({ region: "Nowhere" }),
      /region: .*no region "Nowhere".*RegionOne, RegionTwo/,
    );
    await assert.rejects(
      networksOf(await sessionOf({ region: "RegionTwo" })),
      /no public endpoint of Neutron .* in RegionTwo.*public in RegionOne/,
    );
  });

  it("can go on to another project with a stored credential", async () => {
    const session = await sessionOf({ region: "RegionTwo" });
    const other = await session.loginAs({ auth_type: "v3password", auth: labAuth("lab-other") });
    assert.deepEqual([other.projectId, other.region], [(await login("lab-other")).projectId, "RegionTwo"]);
  });
});

describe("rotating a password", () => {
  const [username, file] = [uniqueName("user"), join(scratchFolder(), "clouds.yaml")];
  const [named, explicit] = [new Subject(ZunContainer), new Subject(ZunContainer)];
  const passwords = [uniqueName("first"), uniqueName("second"), uniqueName("third")];
  const args = { image: process.env.LAB_CONTAINER_IMAGE, running: false, networks: [{ network: "private" }] };
  const settings = (password: string) => ({ ...labSettings(), username, password });
  const ambient = (work) => withEnv({ OS_CLIENT_CONFIG_FILE: file, OS_CLOUD: "mine" }, work);
  let [userId, auth] = ["", {}];

  async function setPassword(password: string) {
    await asAdmin("PATCH", `/users/${userId}`, { user: { password } });
    writeFileSync(file, JSON.stringify({ clouds: { mine: { auth: { ...auth, username, password } } } }));
    // Keystone also revokes the tokens that are issued in the second of the change.
    await sleep(1100);
  }

  before(async () => {
    auth = labAuth();
    userId = (await asAdmin("POST", "/users", { user: { name: username, domain_id: "default" } })).user.id;
    const [role] = (await asAdmin("GET", "/roles?name=member")).roles;
    await asAdmin("PUT", `/projects/${(await login()).projectId}/users/${userId}/roles/${role.id}`);
    await setPassword(passwords[0]);
    const cloud = settings(passwords[0]);
    await ambient(() => Promise.all([named.up({ ...args, cloud: "mine" }), explicit.up({ ...args, cloud })]));
    await setPassword(passwords[1]);
  });
  after(() => asAdmin("DELETE", `/users/${userId}`));

  it("does not stop a destroy of what names its cloud, whose state never had the password", async () => {
    const { id } = named;
    assert.ok(!JSON.stringify(named.state).includes(passwords[0]));
    await ambient(() => named.destroy());
    assert.equal(await show("container", `/containers/${id}`), undefined);
  });

  it("changes only the state of what was given the password, which is a secret there", async () => {
    const before = await show("container", `/containers/${explicit.id}`);
    assert.equal((await explicit.up({ ...args, cloud: settings(passwords[1]) })).step, "update");
    assert.deepEqual(await show("container", `/containers/${explicit.id}`), before);
    for (const password of passwords) assertNoTrace(password, explicit.transcript);
  });

  it("has a destroy fall back on the environment's credentials for the same project", async () => {
    const { id } = explicit;
    await setPassword(passwords[2]);
    // A new process, as each `pulumi` command is, has no token of the old password.
    explicit.intercept = (verb, values) => callInProcess(verb, values, /^never$/);
    await ambient(() => explicit.destroy());
    assert.equal(await show("container", `/containers/${id}`), undefined);
  });
});
