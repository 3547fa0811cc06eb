import assert from "node:assert/strict";
import { Front } from "../../support/front";
import { endpoint } from "../../support/openstack";
import { unknown } from "../../support/subject";
import { ECHO, hot, LabStack, subjects, testResource } from "./heat";

describe("HeatRemoteStack's preview", () => {
  const newStack = subjects();
  const badType = hot({ resources: { it: { type: "OS::Nova::Servre" } } });
  const sized = hot({
    parameters: { size: { type: "number", constraints: [{ range: { min: 1, max: 3 } }] } },
  });

  it("says which region's Heat refused a template", async () => {
    await assert.rejects(
      newStack().preview({ template: badType, context: { regionName: "RegionTwo" } }),
      /^Error: template: Heat in project .*region RegionTwo.* refused it: .*OS::Nova::Servre/,
    );
  });

  it("says which region's Heat could not be reached", async () => {
    const closed = await Front.before(await endpoint("orchestration"));
    closed.close();
    const cloud = { name: "lab", endpointOverrides: { orchestration: closed.url }, maxRetries: 0 };
    await assert.rejects(
      newStack().preview({ template: ECHO, cloud }),
      /Heat in .*RegionOne.* could not validate.*ECONNREFUSED/,
    );
  });

  it("refuses a missing, unknown or disallowed parameter", async () => {
    const preview = (parameters) => newStack().preview({ template: sized, parameters });
    await assert.rejects(preview({}), /parameters: .*Parameter \(size\) was not provided. Give it a value/);
    await assert.rejects(preview({ sise: 2 }), /parameters\.sise: .*Did you mean "size"/);
    await assert.rejects(preview({ size: 9 }), /parameters: .*out of range/);
  });

  it("refuses a change to an immutable parameter", async () => {
    const subject = newStack();
    const template = hot({ parameters: { zone: { type: "string", immutable: true } } });
    await subject.up({ template, parameters: { zone: "a" } });
    await assert.rejects(
      subject.preview({ template, parameters: { zone: "b" } }),
      /parameters: .*immutable.*zone/,
    );
  });

  it("validates the template while a parameter is unknown", async () => {
    await newStack().preview({ template: sized, parameters: { size: unknown() } });
    const template = { ...sized, ...badType };
    await assert.rejects(newStack().preview({ template, parameters: { size: unknown() } }), /Servre/);
  });

  it("only warns of a network that does not exist yet", async () => {
    const port = { type: "OS::Neutron::Port", properties: { network: "made-later" } };
    const parameters = { net: { type: "string", constraints: [{ custom_constraint: "neutron.network" }] } };
    for (const args of [
      { template: hot({ resources: { port } }) },
      { template: hot({ parameters }), parameters: { net: "made-later" } },
    ]) {
      assert.match((await newStack().preview(args)).warnings, /will refuse the stack unless.*made-later/);
    }
  });

  it("names the input and the file when a file is missing, and asks for a template", async () => {
    await assert.rejects(
      newStack().preview({ templateFile: "no.yaml" }),
      /templateFile: .*no\.yaml does not exist/,
    );
    await assert.rejects(newStack().preview({}), /template: is required/);
    await assert.rejects(newStack().preview({ templatefile: "x" }), /Did you mean "templateFile"/);
  });

  describe("of an update", () => {
    const subject = newStack();
    const replacedBy = (value) => testResource({ update_replace_value: value });
    const args = ({ top = "1", nested = "1", soft = "1", note = "1", count = 2, withChild = true } = {}) => ({
      template: hot({
        resources: {
          top: replacedBy(top),
          user: replacedBy({ get_resource: "top" }),
          ...(withChild && { child: { type: "child.yaml", depends_on: "user" } }),
          group: {
            type: "OS::Heat::ResourceGroup",
            depends_on: "top",
            properties: { count, resource_def: { type: "OS::Heat::None" } },
          },
        },
      }),
      files: {
        "child.yaml": JSON.stringify(
          hot({
            resources: {
              disk: testResource({ update_replace_value: nested, value: note }),
              soft: testResource({ value: soft, update_replace_value: { get_resource: "disk" } }),
            },
          }),
        ),
      },
    });
    const warnings = async (change) => (await subject.preview(args(change))).warnings;

    before(() => subject.up(args()));

    it("warns of nothing when an edited child changes in place", async () => {
      const { step, warnings } = await subject.preview(args({ note: "2" }));
      assert.deepEqual({ step, warnings }, { step: "update", warnings: "" });
    });

    it("names what will be replaced, at any depth", async () => {
      assert.deepEqual((await warnings({ top: "2", nested: "2" })).replaceAll("OS::Heat::", "").split("\n"), [
        "Inside the stack, these will be replaced: child/disk (TestResource), top (TestResource).",
        "Inside the stack, these may be replaced: child/soft (TestResource; it uses child/disk), user (TestResource; it uses top).",
      ]);
    });

    it("names the changed property of a resource that Heat's preview always calls replaced", async () => {
      assert.match(
        await warnings({ soft: "2" }),
        /^[^\n]*may be replaced: child\/soft \([\w:]+; a change to value\)\.$/,
      );
    });

    it("names what will be deleted, at any depth", async () => {
      assert.match(
        await warnings({ count: 1 }),
        /^Inside the stack, these will be deleted: group\/1 \([\w:]+\)\.$/,
      );
      assert.match(await warnings({ withChild: false }), /deleted: child \(.*child\/disk \(.*child\/soft \(/);
    });

    it("refuses an update that Heat would, and has changed nothing", async () => {
      await assert.rejects(subject.preview({ template: badType }), /template: Heat in .* refused it/);
      assert.deepEqual(await new LabStack(subject.id).actions(), ["CREATE"]);
    });
  });
});
