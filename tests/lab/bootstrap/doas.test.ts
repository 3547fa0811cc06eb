import assert from "node:assert/strict";
import { runBootstrap } from "../../support/bootstrap";
import { spawnSync } from "../../support/child-process";

/** Runs the command as `nobody` with the real doas, in a copy of /etc that has this rule. */
async function run(rule: string) {
  const script = `
    mount -t tmpfs none /var/lib; mkdir /var/lib/etc
    cp -a /etc/passwd /etc/group /etc/pam.d /etc/security /etc/nsswitch.conf /var/lib/etc/
    echo 'nobody:*:1::::::' >/var/lib/etc/shadow; echo "$0" >/var/lib/etc/doas.conf
    mount --bind /var/lib/etc /etc; cd /
    exec setpriv --reuid=nobody --regid=nogroup --clear-groups $1 2>&1`;
  const args = { connection: { host: "192.0.2.7" }, waitForCloudInit: false, environment: { A: "it's" } };
  const { stdout } = await runBootstrap(
    { ...args, script: 'echo "$(id -u) $A"' },
    ({ create, stdin }) =>
      spawnSync("unshare", ["--mount", "--net", "sh", "-ec", script, rule, create], {
        input: stdin,
        encoding: "utf8",
      }).stdout,
  );
  return stdout;
}

describe("a Bootstrap on a machine with doas", () => {
  it("runs the script as root", async () => assert.equal(await run("permit nopass nobody"), "0 it's\n"));

  it("says that doas must ask for no password", async () =>
    assert.match(await run("permit nobody"), /^This user cannot become root.*nopass/));
});
