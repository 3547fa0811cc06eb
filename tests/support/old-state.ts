/** The stacks in tests/fixtures/state. Run as a script, it records the one for the current state format. */
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { STATE_FORMAT } from "../../provider/lifecycle/state";
import { CHECKOUT, CliStack } from "./cli";
import { labSetting } from "./scratch";

export const fixtureOf = (format: number, extension: "js" | "json") =>
  join(CHECKOUT, "tests/fixtures/state", `format-${format}.${extension}`);

/** An empty stack with that format's program. */
export function stackFor(format: number) {
  const files = { "index.js": readFileSync(fixtureOf(format, "js"), "utf8") };
  return CliStack.of(files, { name: "old", env: { PULUMI_CONFIG_PASSPHRASE: "old state" } });
}

async function record() {
  const stack = await stackFor(STATE_FORMAT);
  const image = join(labSetting("LAB_FILES_DIR"), "old-state.img");
  writeFileSync(image, Buffer.alloc(2 ** 20));
  try {
    await stack.up();
    const exported = (await stack.exported()).replaceAll(labSetting("LAB_STATE"), "/lab");
    const withoutPositions = (key: string, value: unknown) =>
      ["sourcePosition", "stackTrace"].includes(key) ? undefined : value;
    const text = `${JSON.stringify(JSON.parse(exported, withoutPositions), null, 2)}\n`;
    for (const path of [CHECKOUT, stack.folder]) assert.ok(!text.includes(path), `the state names ${path}`);
    writeFileSync(fixtureOf(STATE_FORMAT, "json"), text);
  } finally {
    rmSync(image);
    await stack.destroy();
  }
}

if (require.main === module) void record();
