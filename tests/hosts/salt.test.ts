import assert from "node:assert/strict";
import { run } from "../support/child-process";
import { labSetting } from "../support/scratch";
import { until } from "../support/wait";
import { asRoot, MINION_ID, STEP_SECONDS, useStockHost } from "./stock-host";

const salt = async (...words: string[]) =>
  JSON.parse(
    await run(
      labSetting("LAB_SALT"),
      ...[`--config-dir=${labSetting("LAB_SALT_MASTER_DIR")}`, "--out=json", "--static", "--timeout=60"],
      ...[MINION_ID, ...words],
    ),
  );

describe("a minion that saltMinion.install put on stock Debian 13", () => {
  useStockHost();

  it("lets the boot end, with no failed unit and no error from cloud-init", async () => {
    assert.equal(await asRoot("systemctl --failed --no-legend"), "");
    assert.deepEqual(JSON.parse(await asRoot("cat /run/cloud-init/result.json")).v1.errors, []);
  });

  it("answers a master that has accepted only minionPublicKey", async () => {
    // A minion misses what is published before it has connected.
    const answer = await until(
      "the minion answers",
      () => salt("test.ping").catch(() => false),
      STEP_SECONDS,
    );
    assert.deepEqual(answer, { [MINION_ID]: true });
    assert.deepEqual(await salt("grains.get", "oscodename"), { [MINION_ID]: "trixie" });
  });
});
