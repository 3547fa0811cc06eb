import assert from "node:assert/strict";
import { assertHolds, everyIdNamed, useGlance } from "../../lab/glance/glance";
import { useGpg } from "../../support/gpg";
import { Guide } from "../../support/guide";
import { digestOf, localFile, rawImage } from "../../support/images";
import { Project } from "../../support/nova";
import { labSetting, uniqueName } from "../../support/scratch";

describe("the guides for OpenStack clouds", () => {
  const { publish, urlOf } = useGlance();
  const { newKey, armoredKey, sign } = useGpg();
  let guide: Guide;
  afterEach(() => guide.stack.attempt("destroy", "--yes", "--skip-preview"));

  it("lead to a first stack", async () => {
    guide = await Guide.of("first-cloud-stack.md", {
      "debian-13.qcow2": "tiny.qcow2",
      "https://images.example.org": labSetting("LAB_FILES_URL"),
      "~/.ssh/id_ed25519.pub": localFile("ssh-ed25519 AAAA"),
      "m1.small": "small",
      mycloud: "lab",
    });
    const [printed] = await guide.follow("A first cloud stack");
    const serverId = /pulumi_server=([\w-]+)/.exec(printed)![1];
    assert.match(printed, /4 created[^]*4 deleted/);
    const project = new Project();
    assert.deepEqual([await project.server(serverId), await project.parts(serverId)], [undefined, []]);
  });

  it("lead to an image that follows its publisher", async () => {
    const [name, key] = [uniqueName("guide"), newKey("Publisher")];
    function release() {
      const bytes = rawImage();
      const sums = `${digestOf(bytes, "sha512")}  debian-13.qcow2\n`;
      publish(bytes, "debian-13.qcow2");
      publish(sums, "SHA512SUMS");
      publish(sign(sums, key, "--armor", "--detach-sign"), "SHA512SUMS.sign");
      return bytes;
    }
    guide = await Guide.of("current-images.md", {
      "https://images.example.org/latest": urlOf("").slice(0, -1),
      '"debian-13"': `"${name}"`,
      mycloud: "lab",
    });
    guide.stack.write({ "publisher.asc": armoredKey(key) });
    release();
    await guide.follow("Keeping images current");
    const second = release();
    assert.match((await guide.follow("When there is a new build"))[0], new RegExp(`\\| ${name} \\(\\d{4}-`));
    await assertHolds((await guide.stack.resources()).debian.id, second);
    assert.equal((await everyIdNamed(name)).length, 2);
  });
});
