import assert from "node:assert/strict";
import { isUnknown } from "../../../sdk/core/pulumi-internals";
import { hot, subjects } from "./heat";

describe("HeatRemoteStack's outputs in the preview of an update", () => {
  const subject = subjects()();
  const port = (properties = {}) => ({
    type: "OS::Neutron::Port",
    properties: { network: { get_resource: "net" }, ...properties },
  });
  const inner = hot({
    resources: { word: { type: "OS::Heat::RandomString" } },
    outputs: { word: { value: { get_attr: ["word", "value"] } } },
  });
  const args = (edit = {}) => ({
    files: { "inner.yaml": JSON.stringify(inner) },
    template: hot({
      resources: {
        net: { type: "OS::Neutron::Net" },
        kept: port(),
        edited: port(edit),
        inner: { type: "inner.yaml" },
      },
      outputs: {
        networkId: { value: { get_resource: "net" } },
        mac: { value: { get_attr: ["kept", "mac_address"] } },
        word: { value: { get_attr: ["inner", "word"] } },
        editedName: { value: { get_attr: ["edited", "name"] } },
      },
    }),
  });

  before(() => subject.up(args()));

  it("keep the values that the update leaves, when one port is edited", async () => {
    const edited = args({ name: "edited" });
    const { step, values } = await subject.knownInPreview(edited);
    const { editedName, ...promised } = values.outputs;
    assert.equal(step, "update");
    assert.ok(isUnknown(editedName));
    await subject.up(edited);
    assert.deepEqual(subject.outputs.outputs, { ...promised, editedName: "edited" });
  });

  it("are all known when only a tag changes", async () => {
    const { step, values } = await subject.knownInPreview({ ...args({ name: "edited" }), tags: ["new"] });
    assert.deepEqual([step, values.outputs], ["update", subject.outputs.outputs]);
  });
});
