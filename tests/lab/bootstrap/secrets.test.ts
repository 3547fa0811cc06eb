import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { runBootstrap } from "../../support/bootstrap";
import { spawnSync } from "../../support/child-process";

/** Runs the command in a real shell, with folders of its own in place of the machine's. */
async function run(args) {
  const connection = { host: "192.0.2.7" };
  let result;
  const { minionPublicKey } = await runBootstrap(
    { connection, waitForCloudInit: false, ...args },
    ({ create, stdin }) => {
      const script = `mount -t tmpfs none /var/lib && exec ${create} 2>&1`;
      result = spawnSync("unshare", ["--mount", "sh", "-c", script], { input: stdin, encoding: "utf8" });
      return result.stdout;
    },
  );
  return { status: result.status, printed: result.stdout, minionPublicKey };
}

describe("what a Bootstrap with secrets prints", () => {
  const parts = ["Zq7Kx9Wv3", "Jy5Qz8Xk2", "Vw4Yj6", "Hb1Tn0Rc5"];
  const token = `${parts[0]}'"é ${parts[1]}\n${parts[2]}\\%${parts[3]}`;

  it("says why the script failed, with its status, and shows no secret in any form", async () => {
    const script = [
      'set -x; printf "%s\\n" "$TOKEN" "pin=$PIN," "plain=$PLAIN"',
      'printf %s "$TOKEN" | cut -c 2-8 >&2',
      'for user in a: ab: abc:; do printf %s "$user$TOKEN" | base64; done',
      'printf "cannot reach the  database"; exit 7',
    ].join("\n");
    const environment = { TOKEN: pulumi.secret(token), PIN: pulumi.secret("4821"), PLAIN: "visible" };
    const { status, printed } = await run({ script, environment });
    assert.equal(status, 7);
    assert.match(printed, /^\[secret\] \[secret\]$[^]*^plain=visible$[^]*^cannot reach the {2}database/m);
    const encoded = ["a:", "ab:", "abc:"].map((user) =>
      Buffer.from(user + token)
        .toString("base64")
        .slice(8, 16),
    );
    for (const trace of [...parts.map((part) => part.slice(1, 6)), "4821", ...encoded]) {
      assert.ok(!printed.includes(trace), `${trace} shows in:\n${printed}`);
    }
  });

  it("hides a secret that is written into the script, and stops at the failing line", async () => {
    const { status, printed } = await run({ script: pulumi.secret("KEY=k9x2; cat /$KEY\necho went-on") });
    assert.equal(status, 1);
    assert.equal(printed.trim(), "cat: [secret] No such file or directory");
  });

  it("succeeds when the script does, and leaves the line with the minion's public key", async () => {
    const script = 'echo "pulumi-minion-key:$SHARED"';
    const { status, minionPublicKey } = await run({
      script,
      environment: { SHARED: pulumi.secret("modulus") },
    });
    assert.deepEqual([status, minionPublicKey], [0, "modulus"]);
  });
});
