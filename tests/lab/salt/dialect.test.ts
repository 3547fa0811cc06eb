import assert from "node:assert/strict";
import { stringify } from "yaml";
import { execFileSync } from "../../support/child-process";
import { control, controlPillar } from "../../support/salt";
import { labSetting } from "../../support/scratch";

const TO_JSON = `import json, sys, salt.utils.yaml
print(json.dumps({"local": salt.utils.yaml.safe_load(sys.stdin.read())}, indent=4))`;

const SCALARS =
  `yes No ON off y n ~ null 0 007 0644 089 0x1F 0b11 -012 1_000 1:30 22:22 1.5 1e3 1.0e+3 .5 +1 1,2
  2020-01-02 2020-01-02T03:04:05Z '0644' "yes" 1.10 é`.split(/\s+/);

describe("a pillar, and what Salt's own loader makes of it", () => {
  it("read to the same clusters", () => {
    const node = { mac: { eth0: "MAC" }, cloud_init: { user_data: "DATA" } };
    const scalars = SCALARS.map((scalar, index) => `\n                w${index}: ${scalar}`).join("");
    const merges = "\n                a: &a [{ x: 1, y: 1 }, { z: 2 }]\n                b: { <<: *a, x: 3 }";
    const text = stringify(controlPillar({ node }))
      .replace("MAC", "52:54:00:02:34:56")
      .replace("DATA", scalars + merges);
    const json = execFileSync(labSetting("LAB_SALT_PYTHON"), ["-c", TO_JSON], {
      input: text,
      encoding: "utf8",
    });

    const { clusters } = control(text);
    assert.equal(Object.keys(clusters.infra.nodes.web.cloudInit.userData).length, SCALARS.length + 2);
    assert.deepEqual(clusters, control(json).clusters);
  });
});
