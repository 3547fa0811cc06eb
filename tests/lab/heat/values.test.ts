import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { uniqueName } from "../../support/scratch";
import { assertNoTrace, inClear, isSecret } from "../../support/wire";
import { ECHO, hot, LabStack, subjects, testResource } from "./heat";

const echoing = (parameters: object) =>
  hot({
    parameters,
    outputs: Object.fromEntries(
      Object.keys(parameters).map((name) => [name, { value: { get_param: name } }]),
    ),
  });

describe("HeatRemoteStack's parameters and outputs", () => {
  const newStack = subjects();

  describe("of every type", () => {
    const subject = newStack();
    const template = echoing({
      text: { type: "string" },
      count: { type: "number" },
      flag: { type: "boolean" },
      list: { type: "comma_delimited_list" },
      map: { type: "json" },
      shared: { type: "string" },
      spare: { type: "number", default: 5 },
    });
    const parameters = {
      text: "a: b\n",
      count: 2.5,
      flag: true,
      list: ["x", "y"],
      map: { a: [1, null], b: {} },
    };
    const environment = {
      parameters: { shared: "née 😀 \u0085 a:b", count: 9 },
      parameter_defaults: { e: 1e21 },
    };
    const args = { template, parameters, environment };
    const stack = () => new LabStack(subject.id);

    it("gives outputs their real types, in clear", async () => {
      await subject.up(args);
      assert.deepEqual(subject.state!.outputs.outputs, {
        ...parameters,
        shared: environment.parameters.shared,
        spare: 5,
      });
      assert.equal(await subject.refresh(), "same");
    });

    it("shows no change for another spelling, in the program or in Heat", async () => {
      const respelled = { count: "2.5", flag: "True", list: "x,y", map: '{"b": {}, "a": [1, null]}' };
      assert.equal(
        (await subject.preview({ ...args, parameters: { ...parameters, ...respelled } })).step,
        "same",
      );
      await stack().patch({ parameters: { ...respelled, spare: "5" } });
      assert.equal(await subject.refresh(), "same");
    });

    for (const [what, change] of Object.entries({
      "a parameter that the program leaves to its default": { parameters: { spare: 6 } },
      "a parameter from the environment": { parameters: { shared: "drifted" } },
      "the template": { template: { ...template, description: "drifted" } },
    })) {
      it(`sees and repairs an outside change to ${what}`, async () => {
        await stack().patch(change);
        assert.equal(await subject.refresh(), "changed");
        await subject.up(args);
        const { parameters: stored, description } = await stack().show();
        assert.deepEqual(
          [stored.spare, stored.shared, description],
          ["5", environment.parameters.shared, "No description"],
        );
      });
    }
  });

  it("makes outputs secret for a hidden parameter, which causes no diff", async () => {
    const subject = newStack();
    const args = {
      template: echoing({ key: { type: "string", hidden: true } }),
      parameters: { key: "open" },
    };
    await subject.up(args);
    assert.ok(isSecret(subject.state!.outputs.outputs));
    assert.equal(await subject.refresh(), "same");
    assert.equal((await subject.up(args)).step, "same");
    await subject.up({ ...args, parameters: { key: "changed" } });
    assert.equal(await new LabStack(subject.id).output("key"), "changed");
  });

  it("keeps a secret in a template, an environment or a file out of state and of Heat's errors", async () => {
    const marker = uniqueName("hush");
    const secret = pulumi.secret(marker);
    const length = (value) =>
      hot({ resources: { it: { type: "OS::Heat::RandomString", properties: { length: value } } } });
    const sized = (hidden = false) => hot({ parameters: { size: { type: "number", hidden } } });
    const subject = newStack();
    for (const args of [
      { template: length(secret) },
      { template: secret.apply((text) => JSON.stringify(length(text))) },
      { template: sized(), environment: { parameters: { size: secret } } },
      { template: sized(), parameters: { size: secret } },
      { template: length({ get_file: "size" }), files: { size: secret } },
    ]) {
      await assert.rejects(subject.preview(args), /refused it: .*\[secret\]/);
    }
    await assert.rejects(
      subject.preview({ template: sized(true), parameters: { size: marker } }),
      /refused it/,
    );
    await subject.up({
      template: hot({ outputs: { it: { value: { get_file: "f" } } } }),
      files: { f: secret },
    });
    assert.equal(subject.outputs.outputs.it, marker);
    assertNoTrace(marker, subject.transcript);
  });

  it("hides a secret that Heat escapes or cuts short", async () => {
    const parts = Array.from({ length: 20 }, () => randomBytes(6).toString("hex"));
    const key = pulumi.secret(parts.join("'\"\té\\"));
    const parameters = { key: { type: "string" } };
    const given = { get_param: "key" };
    const value = (value) => ({ type: "OS::Heat::Value", properties: { value } });
    const failing = (list) => ({
      heat_template_version: "2015-04-30",
      parameters,
      resources: { source: value([[given]]), it: value({ list_join: [",", list] }) },
    });
    const subject = newStack();
    // Heat quotes 200 characters of Python's `repr`. An attribute puts the error off until the stack exists.
    for (const list of [[[given]], { get_attr: ["source", "value"] }]) {
      await assert.rejects(
        subject.up({ template: failing(list), parameters: { key } }),
        /must be strings not \['\[secret\]/,
      );
    }
    assert.match(subject.outputs.__state.failure, /CREATE_FAILED/);
    for (const part of parts) assertNoTrace(part.slice(0, 8), subject.transcript + inClear(subject.state));
  });

  it("reads no secret of a failed update back into a plain input", async () => {
    const marker = uniqueName("hush");
    const subject = newStack();
    await subject.up({ template: ECHO });
    const template = { ...ECHO, resources: { it: testResource({ fail: true }) } };
    await assert.rejects(
      subject.up({ template, environment: { parameters: { word: pulumi.secret(marker) } } }),
      /UPDATE_FAILED/,
    );
    await subject.refresh();
    await subject.up({ template: ECHO });
    assert.equal(await new LabStack(subject.id).output("word"), "default");
    assertNoTrace(marker, subject.transcript);
  });

  it("leaves alone the parameters that an import does not give", async () => {
    const template = echoing({ mine: { type: "string", default: "default" }, theirs: { type: "string" } });
    const stack = await LabStack.make({ template, parameters: { mine: "1", theirs: "2" }, tags: "old" });
    const subject = newStack();
    await assert.rejects(subject.up({ template: ECHO }, { import: stack.id }), /does not match/);
    await subject.up({ parameters: { mine: 1 } }, { import: (await stack.summary()).stack_name });
    await subject.up({ parameters: { mine: "3" }, tags: ["new"] });
    assert.deepEqual(subject.outputs.outputs, { mine: "3", theirs: "2" });
    await subject.up({ template, parameters: {}, tags: ["new"] });
    assert.deepEqual(subject.outputs.outputs, { mine: "default", theirs: "2" });
    assert.deepEqual((await stack.show()).tags.sort(), ["new", "old"]);
    assert.equal(await subject.refresh(), "same");
  });
});
