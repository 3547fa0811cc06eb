import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { collect } from "../../../sdk/heat/collect";
import { parseYaml } from "../../../provider/formats/yaml-reader";
import { execFile } from "../../support/child-process";
import { SCRIPT, TREE, treeArgs, writeTree } from "../../support/heat-tree";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { LabStack, subjects } from "./heat";

async function python(script: string, ...args: string[]) {
  return JSON.parse((await execFile(labSetting("LAB_PYTHON"), ["-c", script, ...args])).stdout);
}

/** Prints the request that `openstack stack create -t TEMPLATE -e ENVIRONMENT…` sends. */
const CLIENT = `
import json, sys
from heatclient.common import template_utils as t
files, template = t.process_template_path(sys.argv[1])
names = []
more, _ = t.process_multiple_environments_and_files(sys.argv[2:], env_list_tracker=names)
body = {"template": json.dumps(template), "files": files | more, "environment_files": names}
print(json.dumps(body, default=bytes.decode))
`;

describe("HeatRemoteStack's templates", () => {
  const newStack = subjects();

  describe("as a tree of files with several environments", () => {
    const args = treeArgs(writeTree(TREE));
    const subject = newStack();
    let clients: LabStack;

    before(async () => {
      const request = python(CLIENT, args.templateFile, ...args.environmentFiles);
      [clients] = await Promise.all([request.then(LabStack.make), subject.up(args)]);
    });
    after(() => clients.remove());

    it("sends files verbatim, and values with the meaning that they have to Heat", () => {
      const { binary, ...outputs } = subject.outputs.outputs;
      assert.deepEqual(Buffer.from(binary, "base64"), TREE["heat/blob.bin"]);
      assert.deepEqual(outputs, {
        member: [SCRIPT],
        mapped: "from the registry!",
        merged: [["a", "b"], 2, { x: { p: 1, q: 2 }, l: [1, 2] }, "north"],
        scalars: [true, "y", 420, "0644", "1e3", "09", "2015-04-30", 90, null],
        exact: "1.0 12345678901234567890",
      });
    });

    it("gives the same outputs as the openstack client's stack", async () => {
      const theirs = (await clients.show()).outputs.map((one) => [one.output_key, one.output_value]);
      assert.deepEqual(subject.outputs.outputs, Object.fromEntries(theirs));
    });

    it("imports the client's stack, whose files have other names", async () => {
      const importer = new Subject(subject.Class);
      await importer.up(args, { import: clients.id });
      assert.equal(await importer.refresh(), "same");
    });

    it("shows no change after a refresh, in a moved checkout, or for a new comment", async () => {
      assert.equal(await subject.refresh(), "same");
      const moved = writeTree({ ...TREE, "heat/app.yaml": `# A comment\n${TREE["heat/app.yaml"]}` });
      assert.equal((await subject.preview(treeArgs(moved))).step, "same");
    });

    it("shows an edit to a child's file", async () => {
      const edited = writeTree({ ...TREE, "scripts/set up.sh": "edited" });
      assert.equal((await subject.preview(treeArgs(edited))).step, "update");
    });

    it("sees a child's file changed outside", async () => {
      await new LabStack(subject.id).patch({ files: { "../scripts/set up.sh": "drifted" } });
      assert.equal(await subject.refresh(), "changed");
      assert.equal((await subject.preview(args)).step, "update");
    });
  });

  it("collects from a URL what it collects from a folder", async () => {
    const name = uniqueName("heat");
    const folder = writeTree(TREE, join(labSetting("LAB_FILES_DIR"), name));
    try {
      const { templateFile } = treeArgs(folder);
      const url = `${labSetting("LAB_FILES_URL")}/${name}/heat`;
      assert.deepEqual(await collect({ templateFile: `${url}/app.yaml` }), await collect({ templateFile }));
      await assert.rejects(
        collect({ templateFile: `${url}/no.yaml?key=hush` }),
        /no\.yaml could not be fetched \(HTTP 404/,
      );
    } finally {
      rmSync(folder, { recursive: true });
    }
  });

  it("reads each unquoted word as Heat's own parser does", async () => {
    const words =
      `y n yes No OFF on tRue ~ null Null nULL 0 -0 00 0644 0888 0o7 0x1F 0b11 1_000 +1 1. .5 -.5 1.0e3
      1.0e+3 1e+3 1_0.5 1:30 1:60 -1:2:3.5 0:30 2015-04-30 1.2.3 0x . _1 1__`.split(/\s+/);
    const text = `list:\n${words.map((word) => `- ${word}\n`).join("")}`;
    const script = `import json, sys
from heatclient.common.environment_format import yaml, template_format as f
print(json.dumps(yaml.load(sys.argv[1], f.yaml_loader)))`;
    assert.deepEqual(parseYaml(text, "words").value, await python(script, text));
  });

  const outside = process.env.OUTSIDE_INPUTS;
  if (outside) {
    describe("from openstack/heat-templates", () => {
      async function outputsOf(name: string) {
        const subject = newStack();
        await subject.up({ templateFile: join(outside, "heat", name) });
        assert.equal(await subject.refresh(), "same");
        return subject.outputs.outputs;
      }

      it("creates condition.yaml with no parameters", async () => {
        assert.equal((await outputsOf("condition.yaml")).test_res_value, "env_is_test");
      });

      it("creates both resource groups", async () => {
        const names = ["resource_group.yaml", "resource_group_index_lookup.yaml"];
        const [plain, indexed] = await Promise.all(names.map((name) => outputsOf(`resource_group/${name}`)));
        assert.equal(plain.all_values.length, 2);
        assert.deepEqual(
          indexed.all_values.map((value) => value.length),
          [4, 5, 6],
        );
      });
    });
  }
});
