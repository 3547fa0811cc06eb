import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createHmac } from "node:crypto";
import { sessionOf } from "../../support/clouds";
import { fetchInTime, labAuth, login, must } from "../../support/openstack";
import { scratchFolder, uniqueName, withEnv } from "../../support/scratch";

const asAdmin = (method: string, path: string, body?: unknown) =>
  must("identity", method, path, body, { cloud: "lab-admin" });

/** RFC 6238's test key, in base32 and in clear. */
const KEY = { blob: "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ", text: "12345678901234567890" };

function passcode(): string {
  const step = Buffer.alloc(8);
  step.writeUInt32BE(Math.floor(Date.now() / 30_000), 4);
  const digest = createHmac("sha1", KEY.text).update(step).digest();
  return String(digest.readUInt32BE(digest[19] & 15) & 0x7fffffff)
    .slice(-6)
    .padStart(6, "0");
}

describe("logging in with a second factor", () => {
  let user, auth;

  /** The project that an entry of clouds.yaml reaches. */
  async function projectBy(entry: object, env = {}) {
    const file = join(scratchFolder(), "clouds.json");
    writeFileSync(file, JSON.stringify({ clouds: { mfa: entry } }));
    const variables = { OS_CLIENT_CONFIG_FILE: file, OS_CLOUD: "mfa", ...env };
    return (await withEnv(variables, () => sessionOf({}))).projectId;
  }

  before(async () => {
    const { projectId } = await login();
    ({ user } = await asAdmin("POST", "/users", { user: { name: uniqueName("u"), password: "first" } }));
    const [role] = (await asAdmin("GET", "/roles?name=member")).roles;
    await asAdmin("PUT", `/projects/${projectId}/users/${user.id}/roles/${role.id}`);
    await asAdmin("POST", "/credentials", { credential: { user_id: user.id, type: "totp", blob: KEY.blob } });
    auth = { auth_url: labAuth().auth_url, username: user.name, project_id: projectId };
  });
  after(() => asAdmin("DELETE", `/users/${user.id}`));

  it("works by a passcode alone", async () => {
    assert.equal(
      await projectBy({ auth_type: "v3totp", auth: { ...auth, passcode: passcode() } }),
      auth.project_id,
    );
  });

  describe("where the user must have both", () => {
    const both = () => ({
      auth_type: "v3multifactor",
      auth_methods: ["v3password", "v3totp"],
      auth: { ...auth, password: "first" },
    });
    before(() => {
      const options = { multi_factor_auth_enabled: true, multi_factor_auth_rules: [["password", "totp"]] };
      return asAdmin("PATCH", `/users/${user.id}`, { user: { options } });
    });

    it("works with OS_PASSCODE, whether the entry names both or only has a password", async () => {
      for (const entry of [both(), { auth: both().auth }]) {
        assert.equal(await projectBy(entry, { OS_PASSCODE: passcode() }), auth.project_id);
      }
    });

    it("says what a missing or an old passcode needs", async () => {
      await assert.rejects(projectBy(both()), /gives no passcode.*OS_PASSCODE/);
      await assert.rejects(projectBy(both(), { OS_PASSCODE: "stale" }), /401.*lasts about a minute/);
    });
  });

  it("takes as it is a ready token that Keystone will not trade, if it is of the project", async () => {
    const { userId } = await login();
    const route = `/users/${userId}/application_credentials`;
    const made = await must("identity", "POST", route, { application_credential: { name: uniqueName("c") } });
    const { id, secret } = made.application_credential;
    try {
      const identity = { methods: ["application_credential"], application_credential: { id, secret } };
      const reply = await fetchInTime(`${auth.auth_url}/auth/tokens`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ auth: { identity } }),
      });
      const env = { OS_TOKEN: reply.headers.get("x-subject-token")! };
      assert.equal(await projectBy({ auth_type: "v3oauth1", auth }, env), auth.project_id);
      const elsewhere = { ...auth, project_id: (await login("lab-other")).projectId };
      await assert.rejects(
        projectBy({ auth_type: "v3oauth1", auth: elsewhere }, env),
        /its token belongs to lab|401/,
      );
    } finally {
      await must("identity", "DELETE", `${route}/${id}`);
    }
  });
});
