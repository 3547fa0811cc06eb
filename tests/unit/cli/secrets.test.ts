import assert from "node:assert/strict";
import { holdsSecret, withSecretsMarked } from "../../../cli/adopt/secrets";
import { Secret } from "../../../cli/adopt/kind";

describe("what adopt takes for a secret", () => {
  for (const text of [
    "mysql://app:hunter2@db/app",
    "-----BEGIN OPENSSH PRIVATE KEY-----",
    "export API_KEY='abc'",
    '{"password": "abc"}',
    "redis-server --requirepass abc",
    "passwd: $6$salt$hash",
  ]) {
    it(`takes ${text}`, () => assert.ok(holdsSecret(text)));
  }

  for (const text of [
    "https://example.org:8443/a@b",
    "password=$db_password",
    "password=db_pass",
    "host-passthrough",
  ]) {
    it(`leaves ${text}`, () => assert.ok(!holdsSecret(text, new Set(["db_pass"]))));
  }

  it("goes by a value's name too, and takes a command whole", () => {
    const inputs = {
      name: "token=x",
      keyName: "ops",
      metadata: { db_pw: "x", role: "web" },
      command: ["a", "--token", "x"],
    };
    assert.deepEqual(withSecretsMarked(inputs), {
      ...inputs,
      metadata: { db_pw: new Secret("x"), role: "web" },
      command: new Secret(inputs.command),
    });
  });
});
