import assert from "node:assert/strict";
import { assertHolds, everyIdNamed } from "../../lab/glance/glance";
import { useTracking } from "../../lab/glance/tracking";
import { CliStack } from "../../support/cli";

describe("a tracked image under pulumi", () => {
  const { tracking } = useTracking();

  it("is previewed, kept and found, also when a run fails before its deletes", async () => {
    const { subject, args, release } = tracking({ keep: 2 });
    const { name } = subject;
    const stack = await CliStack.of({
      "index.js": `
        const { GlanceImportedImage } = require("pulumi-private-cloud");
        const image = new GlanceImportedImage("image", ${JSON.stringify({ ...args, name })});
        exports.id = image.id;
        exports.found = GlanceImportedImage.find("found", { name: image.name }).id;
        if (process.env.FAIL) new GlanceImportedImage("failing", { location: "missing" }, { dependsOn: image });`,
    });
    const ids: string[] = [];
    const up = async (...options: string[]) => {
      await stack.up(...options);
      ids.push((await stack.outputs()).id);
      assert.deepEqual(await everyIdNamed(name), ids.slice(-3).sort());
    };
    try {
      await up();
      assert.equal((await stack.outputs()).found, ids[0]);
      await stack.pulumi("preview", "--expect-no-changes");
      const { bytes } = release();
      assert.match(
        await stack.pulumi("preview"),
        /GlanceImportedImage image replace[^]*There is a new image/,
      );
      await up();
      await assertHolds(ids[1], bytes);

      stack.env.FAIL = "1";
      const { urn } = (await stack.resources()).image;
      assert.match(await stack.failing("up", "--yes", "--skip-preview", "--replace", urn), /no file missing/);
      delete stack.env.FAIL;
      await up();
      release();
      await up("--refresh");
      assert.equal(new Set(ids).size, 4);
    } finally {
      await stack.destroy();
    }
    assert.deepEqual(await everyIdNamed(name), []);
  });
});
