import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { assertHolds, idsNamed, useGlance } from "../lab/glance/glance";
import { CliStack } from "../support/cli";
import { digestOf } from "../support/images";
import { show } from "../support/openstack";
import { uniqueName } from "../support/scratch";
import { assertNoTrace } from "../support/wire";
import { fixture, LINES } from "../process/images/fetching";

describe("GlanceImportedImage under pulumi", () => {
  const { publish } = useGlance();

  it("decompresses, follows a local file, looks an image up, and shows no credential", async () => {
    const name = uniqueName("cli");
    const remote = {
      location: `${publish(fixture("lines.zst"))}?token=hush-hush`,
      checksum: digestOf(fixture("lines.zst")),
    };
    const stack = await CliStack.of({
      "index.js": `
        const { GlanceImportedImage } = require("pulumi-private-cloud");
        exports.remote = new GlanceImportedImage("${name}-remote", ${JSON.stringify(remote)}).id;
        exports.local = new GlanceImportedImage("${name}-local", { location: "disk" }).id;
        const base = GlanceImportedImage.get("base", "base");
        exports.base = { id: base.id, owner: base.owner };`,
    });
    writeFileSync(join(stack.folder, "disk"), fixture("lines.xz"));
    try {
      await stack.up();
      const first = await stack.outputs();
      for (const id of [first.remote, first.local]) await assertHolds(id, LINES);
      assert.equal((await show("image", `/images/${first.base.id}`)).owner, first.base.owner);

      writeFileSync(join(stack.folder, "disk"), Buffer.concat([fixture("lines.bz2"), fixture("lines.bz2")]));
      await stack.up("--refresh");
      const second = await stack.outputs();
      await assertHolds(second.local, Buffer.concat([LINES, LINES]));
      assert.deepEqual((await idsNamed(name)).sort(), [first.remote, second.local].sort());
      await stack.exported();
    } finally {
      await stack.destroy();
    }
    assert.deepEqual(await idsNamed(name), []);
    assertNoTrace("hush-hush", stack.transcript);
  });
});
