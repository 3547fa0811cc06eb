import assert from "node:assert/strict";
import { join } from "node:path";
import { execFile } from "../../support/child-process";
import { HEADER, writeTree } from "../../support/heat-tree";
import { uniqueName } from "../../support/scratch";
import { LabStack, subjects } from "./heat";

/** Like a server's `user_data`, a change to `value` replaces the resource. */
const lastResource = (name: string, scalar: string) => `
  ${name}:
    type: OS::Heat::TestResource
    properties:
      update_replace: true
      value: ${scalar}`;

const FIRST = lastResource("first", "|\n        echo hello");
const TREE = {
  "app.yaml": `${HEADER}parameters: {note: {type: string, default: a}}
resources:
  child: {type: child.yaml}
  mapped: {type: My::Thing}
  reader: {type: OS::Heat::TestResource, properties: {update_replace: true, value: {get_file: read.yaml}}}
  ${FIRST}${lastResource("last", "|\n        echo hello\n")}`,
  "child.yaml": `${HEADER}resources:${lastResource("it", "|+\n        kept  \n\n\n")}`,
  "read.yaml": `# Only read.\n${HEADER}description: >\n  folded\n`,
  "lib/mapped.yaml": `${HEADER}resources:
  it:
    type: OS::Heat::TestResource
    properties:
      <<: {value: merged, update_replace: true}
      value: |-\r\n        spaces  \r\n`,
};

describe("a stack that `openstack stack create` made", () => {
  const subject = subjects()();
  const folder = writeTree(TREE);
  writeTree(
    { "env.yaml": `resource_registry: {base_url: "file://${folder}/lib", My::Thing: mapped.yaml}` },
    folder,
  );
  const args = { templateFile: join(folder, "app.yaml"), environmentFiles: [join(folder, "env.yaml")] };
  const edited = (from: string, to: string) => {
    writeTree({ "edited.yaml": TREE["app.yaml"].replace(from, to) }, folder);
    return { ...args, templateFile: join(folder, "edited.yaml") };
  };
  let stack: LabStack;
  const physicalIds = async () => (await stack.resources()).map((one) => one.physical_resource_id).sort();

  before(async () => {
    const create = ["stack", "create", "-t", args.templateFile, "-e", args.environmentFiles[0]];
    const { stdout } = await execFile("openstack", [...create, "-f", "json", uniqueName("client")]);
    stack = new LabStack(JSON.parse(stdout).id);
    assert.equal(await stack.waitUntilIdle(), "CREATE_COMPLETE");
  });
  after(() => stack.remove());

  it("is not imported from a template whose other block scalars end differently", async () => {
    await assert.rejects(subject.up(edited("value: |", "value: |-"), { import: stack.id }), /does not match/);
  });

  it("is imported from the same files, and shows no drift", async () => {
    await subject.up(args, { import: stack.id });
    assert.equal(await subject.refresh(), "same");
    assert.equal((await subject.preview(args)).step, "same");
  });

  it("keeps every resource through an update", async () => {
    const before = await physicalIds();
    await subject.up({ ...args, parameters: { note: "b" } });
    assert.equal((await stack.show()).parameters.note, "b");
    assert.deepEqual(await physicalIds(), before);
    assert.equal(await subject.refresh(), "same");
  });
});
