import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execFileSync } from "../../support/child-process";
import { Front } from "../../support/front";
import { ask, labAuth, labSettings, login, must } from "../../support/openstack";
import { scratchFolder, uniqueName } from "../../support/scratch";
import { unknown } from "../../support/subject";
import { assertNoTrace } from "../../support/wire";
import { ECHO, LabStack, subjects } from "./heat";

describe("HeatRemoteStack's context", () => {
  const cleanups: (() => Promise<unknown>)[] = [];
  const newStack = subjects();
  after(() => Promise.all(cleanups.map((cleanup) => cleanup())));

  /** Returns the secret's full reference. */
  async function store(payload: unknown, cloud = "lab"): Promise<string> {
    const text = typeof payload === "string" ? payload : JSON.stringify(payload);
    const body = { payload: text, payload_content_type: "text/plain" };
    const { secret_ref } = await must("key-manager", "POST", "/secrets", body, { cloud });
    cleanups.push(() => ask("key-manager", "DELETE", `/secrets/${idOf(secret_ref)}`, undefined, { cloud }));
    return secret_ref;
  }
  const idOf = (reference: string) => reference.split("/").at(-1);
  const passwordOf = (cloud: string) => ({ auth_type: "v3password", auth: labAuth(cloud) });
  const args = (context: object) => ({ template: ECHO, context });

  it("makes the stack in regionName, ahead of region, and replaces it when that changes", async () => {
    const subject = newStack();
    const statuses = (id: string) =>
      Promise.all(["RegionOne", "RegionTwo"].map((region) => new LabStack(id, { region }).status()));
    await subject.up({ ...args({ regionName: "RegionTwo" }), region: "RegionOne", name: subject.name });
    const first = subject.id;
    assert.deepEqual(await statuses(first), [undefined, "CREATE_COMPLETE"]);

    const { step, deleteFirst } = await subject.up({
      ...args({ regionName: "RegionOne" }),
      name: subject.name,
    });
    assert.deepEqual({ step, deleteFirst }, { step: "replace", deleteFirst: false });
    assert.deepEqual(await statuses(first), [undefined, undefined]);
    assert.deepEqual(await statuses(subject.id), ["CREATE_COMPLETE", undefined]);
    assert.equal((await subject.preview({ template: ECHO, name: subject.name })).step, "update");
  });

  it("lists the regions when regionName is not one", async () => {
    await assert.rejects(
      newStack().preview(args({ regionName: "Nowhere" })),
      /context\.regionName: .*RegionTwo/,
    );
  });

  describe("with a credential in Barbican", () => {
    const subject = newStack();
    const regionName = "RegionTwo";
    const theirs = () => new LabStack(subject.id, { cloud: "lab-other", region: regionName });
    let applicationSecret: string;
    let applicationContext: object;

    it("makes the stack in the secret's project, and not in the caller's", async () => {
      await subject.up(args({ regionName, credentialSecretId: await store(passwordOf("lab-other")) }));
      assert.equal(await theirs().status(), "CREATE_COMPLETE");
      assert.equal(await new LabStack(subject.id, { region: regionName }).summary(), undefined);
      assert.equal(await subject.refresh(), "same");
    });

    it("previews no replacement for a secret that is yet to be made", async () => {
      assert.equal(
        (await subject.preview(args({ regionName, credentialSecretId: unknown() }))).step,
        "update",
      );
    });

    it("refuses a secret for another project", async () => {
      const credentialSecretId = await store(passwordOf("lab"));
      await assert.rejects(subject.up(args({ regionName, credentialSecretId })), /settings now reach/);
    });

    it("changes nothing on the stack for a new secret of the same project", async () => {
      const route = `/users/${(await login("lab-other")).userId}/application_credentials`;
      const body = { application_credential: { name: uniqueName("heat"), unrestricted: true } };
      const made = (await must("identity", "POST", route, body, { cloud: "lab-other" }))
        .application_credential;
      cleanups.push(() =>
        ask("identity", "DELETE", `${route}/${made.id}`, undefined, { cloud: "lab-other" }),
      );
      applicationSecret = made.secret;
      const auth = {
        auth_url: labAuth().auth_url,
        application_credential_id: made.id,
        application_credential_secret: made.secret,
      };
      const credentialSecretId = idOf(await store({ auth_type: "v3applicationcredential", auth }));
      applicationContext = { regionName, credentialSecretId };
      assert.equal((await subject.up(args(applicationContext))).step, "update");
      assert.deepEqual(await theirs().actions(), ["CREATE"]);
    });

    it("updates a stack as an application credential, and says why that cannot make one", async () => {
      await subject.up({ ...args(applicationContext), parameters: { word: "changed" } });
      assert.equal(await theirs().output("word"), "changed");
      await assert.rejects(
        newStack().up(args(applicationContext)),
        /403.*makes a trust.*log in with a password/,
      );
    });

    it("warns that a replacement by that credential may leave no stack", async () => {
      const sameName = { ...args(applicationContext), name: subject.outputs.stackName, tags: ["new"] };
      const { deleteFirst, warnings } = await subject.preview(sameName, { replaceOnChanges: ["tags"] });
      assert.equal(deleteFirst, true);
      assert.match(warnings, /may refuse the new stack to an application credential/);
    });

    it("destroys it as that credential, having shown no payload", async () => {
      const stack = theirs();
      await subject.destroy();
      assert.equal(await stack.summary(), undefined);
      for (const secret of [applicationSecret, labAuth("lab-other").password]) {
        assertNoTrace(secret, subject.transcript);
      }
    });
  });

  describe("with TLS in front of Keystone", () => {
    const caCert = join(scratchFolder(), "cert.pem");
    let keystone: Front;

    before(async () => {
      const request = "req -config /dev/null -x509 -subj /CN=heat -addext subjectAltName=IP:127.0.0.1 -noenc";
      const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout ${caCert} -out ${caCert}`;
      execFileSync("openssl", `${request} ${key}`.split(" "), { stdio: "pipe" });
      const pem = readFileSync(caCert);
      keystone = await Front.before(labAuth().auth_url, { key: pem, cert: pem });
    });
    after(() => keystone.close());

    it("applies caCert and insecure to the stored credential's connection", async () => {
      const credentialSecretId = await store({ auth: { ...labAuth("lab-other"), auth_url: keystone.url } });
      for (const tls of [{ caCert }, { insecure: true }])
        await newStack().preview(args({ credentialSecretId, ...tls }));
      await assert.rejects(newStack().preview(args({ credentialSecretId })), /certificate/);
    });

    it("does not apply them to the caller's, unless that is the stack's too", async () => {
      const cloud = { ...labSettings(), authUrl: keystone.url };
      await newStack().preview({ cloud, ...args({ insecure: true }) });
      const context = { insecure: true, credentialSecretId: await store(passwordOf("lab-other")) };
      await assert.rejects(newStack().preview({ cloud, ...args(context) }), /certificate/);
    });
  });

  it("reads a credential that is stored as bytes", async () => {
    const body = {
      payload: btoa(JSON.stringify(passwordOf("lab-other"))),
      payload_content_type: "application/octet-stream",
      payload_content_encoding: "base64",
    };
    const { secret_ref } = await must("key-manager", "POST", "/secrets", body);
    cleanups.push(() => ask("key-manager", "DELETE", `/secrets/${idOf(secret_ref)}`));
    const invalid = {
      ...args({ credentialSecretId: secret_ref }),
      template: { ...ECHO, resources: { it: {} } },
    };
    await assert.rejects(newStack().preview(invalid), /Heat in project other, .* refused it/);
  });

  it("says what is wrong with a secret, without quoting it", async () => {
    const marker = uniqueName("hush");
    const subject = newStack();
    const cases: [string, RegExp][] = [
      ["my-secret", /credentialSecretId: must be a Barbican secret's id/],
      ["00000000-0000-4000-8000-000000000000", /credentialSecretId: .*has no such secret/],
      [await store(passwordOf("lab"), "lab-other"), /credentialSecretId: .*may not read this secret/],
      [await store(`{"password": ${marker}`), /credentialSecretId: the secret's payload is not a credential/],
      [await store({ auth: { ...labAuth(), password: marker } }), /credentialSecretId: .*stored credential/],
    ];
    for (const [credentialSecretId, problem] of cases) {
      await assert.rejects(subject.preview(args({ credentialSecretId })), problem);
    }
    assertNoTrace(marker, subject.transcript);
  });
});
