import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { problemsWith } from "../../../provider/lifecycle/problems";
import { Bootstrap } from "../../../sdk/bootstrap";
import { connectionSchema, loginSchema, workSchema } from "../../../sdk/bootstrap/settings";
import { runBootstrap } from "../../support/bootstrap";
import { registrationsOf, unknown } from "../../support/program";
import { assertNoTrace, inClear, revealed } from "../../support/wire";

describe("Bootstrap", () => {
  const connection = { host: "192.0.2.7", port: 22, machineId: "first" };
  const base = { connection, user: "debian", script: "true" };
  const triggers = async (change) => (await runBootstrap({ ...base, ...change })).command.triggers;
  async function inputsInPreview(to) {
    const all = await registrationsOf(() => new Bootstrap("app", { ...base, connection: pulumi.output(to) }));
    return revealed(all.find(({ type }) => type === "command:remote:Command")!.inputs);
  }

  it("runs again for a new machine at the same address, and for new work", async () => {
    const before = await triggers({});
    for (const change of [
      { connection: { ...connection, machineId: "second" } },
      { script: "false" },
      { environment: { A: "1" } },
      { saltMinion: { master: "salt" } },
      { triggers: [2] },
    ]) {
      assert.notDeepEqual(await triggers(change), before, JSON.stringify(change));
    }
  });

  it("does not run again for a new address, password, timeout or order of keys", async () => {
    const moved = { connection: { ...connection, host: "192.0.2.8" }, password: "new", timeoutMinutes: 3 };
    assert.deepEqual(await triggers(moved), await triggers({}));
    assert.deepEqual(
      await triggers({ environment: { A: "", B: "" } }),
      await triggers({ environment: { B: "", A: "" } }),
    );
  });

  it("knows that it does not run again in a preview that knows the machine but not its address", async () => {
    const { triggers: previewed } = await inputsInPreview({ ...connection, host: unknown() });
    assert.deepEqual(previewed, (await inputsInPreview(connection)).triggers);
    assert.equal(previewed[0], "first");
  });

  it("logs in as its own user, else the connection's, else root", async () => {
    const userOf = async (args) => (await runBootstrap(args)).command.connection.user;
    const named = { ...connection, user: "ops" };
    assert.equal(await userOf({ connection: named, user: "debian" }), "debian");
    assert.equal(await userOf({ connection: named }), "ops");
    assert.equal(await userOf({ connection }), "root");
  });

  it("keeps passwords and secret values out of the command, plain state and the log", async () => {
    const marker = "hush-hush-bootstrap";
    const secret = { password: marker, environment: { TOKEN: pulumi.secret(marker) } };
    const { sent, command, bootstrap } = await runBootstrap({ ...base, ...secret });
    assert.ok(command.stdin.includes(marker));
    assertNoTrace(marker, inClear(sent));
    assert.equal(command.logging, "none");
    assert.equal(await pulumi.isSecret(bootstrap.minionPublicKey), false);
  });

  it("logs what a script with no secret prints", async () => {
    assert.equal((await runBootstrap({ ...base, password: "p" })).command.logging, "stdoutAndStderr");
  });

  it("names a bad input and its fix", () => {
    for (const [schema, args, problem] of [
      [loginSchema, { privateKey: "~/.ssh/id_ed25519" }, /privateKey: must be the text of a private key/],
      [workSchema, { environment: { "A;B": "1" } }, /environment.*is not a variable's name/],
      [workSchema, { saltMinion: { master: "m", privateKey: "x" } }, /saltMinion.privateKey: is not an RSA/],
      [workSchema, { username: "debian" }, /username: is not a known input. Did you mean "user"/],
      [workSchema, { script: "true\necho caf\uFFFD" }, /script: line 2 has bytes that are not UTF-8/],
      [connectionSchema, {}, /connection: is missing.*waitFor/],
    ] as const) {
      assert.match(problemsWith(schema, args).join(), problem);
    }
  });
});
