import assert from "node:assert/strict";
import { contentAsInputs } from "../../../provider/heat/content/drift";
import { isSameFiles } from "../../../provider/heat/content/files";
import { isSameJson } from "../../../provider/heat/content/json";
import { autoName } from "../../../provider/heat/create";
import { schema } from "../../../provider/heat/fields";
import { warningsFor } from "../../../provider/heat/resource-changes/warnings";
import { innermostFailures } from "../../../provider/heat/resources";
import * as snapshot from "../../../provider/heat/snapshot/status";
import { actionProgress, mayBeChecked, unhealthyOf } from "../../../provider/heat/status";

describe("the progress of an update", () => {
  const after = (statuses: string, awaitsRollback = false) =>
    actionProgress(
      "UPDATE",
      statuses.split(" ").map((status) => ({ status, reason: "why" })),
      awaitsRollback,
    );

  for (const [statuses, state] of [
    ["UPDATE_COMPLETE", "pending"],
    ["UPDATE_FAILED UPDATE_IN_PROGRESS", "pending"],
    ["UPDATE_COMPLETE UPDATE_IN_PROGRESS UPDATE_COMPLETE", "done"],
    ["UPDATE_IN_PROGRESS UPDATE_COMPLETE CHECK_IN_PROGRESS CHECK_FAILED", "done"],
    ["UPDATE_IN_PROGRESS UPDATE_FAILED", "failed"],
    ["UPDATE_IN_PROGRESS ROLLBACK_IN_PROGRESS", "pending"],
    ["UPDATE_IN_PROGRESS ROLLBACK_IN_PROGRESS ROLLBACK_COMPLETE", "failed"],
    ["UPDATE_IN_PROGRESS UPDATE_FAILED ROLLBACK_IN_PROGRESS ROLLBACK_FAILED", "failed"],
    ["UPDATE_IN_PROGRESS DELETE_IN_PROGRESS DELETE_COMPLETE", "failed"],
  ]) {
    it(`is ${state} after ${statuses}`, () => assert.equal(after(statuses).state, state));
  }

  it("is pending at a failure that is about to be rolled back", () => {
    assert.equal(after("UPDATE_IN_PROGRESS UPDATE_FAILED", true).state, "pending");
  });

  it("is an error at a status that is not known", () => {
    assert.throws(() => after("UPDATE_IN_PROGRESS UPDATE_PAUSED"), /"UPDATE_PAUSED"/);
    assert.throws(
      () => unhealthyOf({ id: "", stack_name: "", stack_status: "MELT_COMPLETE" }),
      /"MELT_COMPLETE"/,
    );
  });
});

const resource = (path: string, status = "CREATE_COMPLETE", reason = "") => ({
  path: path.split("/"),
  type: "T",
  status,
  reason,
  stackName: "real",
});

describe("a stack's health", () => {
  it("names the cause of a failure before what Heat cancelled because of it", () => {
    const resources = [
      resource("a", "CREATE_FAILED", "CREATE aborted"),
      resource("b", "CREATE_FAILED"),
      resource("b/0/c", "CREATE_FAILED", "No host"),
    ];
    assert.deepEqual(innermostFailures(resources), ["b/0/c (T): No host", "a (T): CREATE aborted"]);
  });

  it("is not checked where that would hide a failure or a suspension", () => {
    const statuses = [
      "UPDATE_COMPLETE",
      "CHECK_FAILED",
      "UPDATE_FAILED",
      "SUSPEND_COMPLETE",
      "UPDATE_IN_PROGRESS",
    ];
    assert.deepEqual(statuses.filter(mayBeChecked), ["UPDATE_COMPLETE", "CHECK_FAILED"]);
  });
});

describe("a failed snapshot", () => {
  const failed = { id: "", name: "", action: "CREATE", status: "FAILED", status_reason: "No backups" };

  it("gives its reason, and is replaced", () => {
    assert.match(snapshot.creationProgress(failed).reason, /No backups/);
    assert.equal(snapshot.unhealthyOf(failed)?.repair, "replace");
  });

  it("is not taken for a failed deletion", () => {
    assert.equal(snapshot.deletionProgress(failed).state, "pending");
    assert.equal(snapshot.deletionProgress({ ...failed, action: "DELETE" }).state, "failed");
  });
});

describe("a stack's content", () => {
  it("is the same in any order of keys, but not with another number", () => {
    assert.ok(isSameJson('{"a":1,"b":"\\"2"}', '{"b":"\\"2","a":1}'));
    assert.ok(!isSameJson('{"a":1}', '{"a":1.0}'));
    assert.ok(!isSameJson('{"a":12345678901234567890}', '{"a":12345678901234567891}'));
  });

  it("differs when a file that goes verbatim is only respelled", () => {
    assert.ok(!isSameFiles({ f: '{"a":1}' }, { f: '{ "a": 1 }' }));
  });

  it("never takes a hidden value into state, where Heat shows one", () => {
    const template = { parameters: { key: { type: "string", hidden: true } } };
    const stored = { template, files: {}, environment: { parameters: { key: "hush" } } };
    assert.deepEqual(contentAsInputs({ template: JSON.stringify(template) }, stored, false).parameters, {
      key: "******",
    });
  });

  it("gets a name that Heat accepts from any resource's name", () => {
    for (const logical of ["9 lives", "née/app", "x".repeat(300)])
      schema.parse({ name: autoName(logical, "abc") });
  });
});

describe("the warnings for resources that Heat always calls replaced", () => {
  const previewed = (path: string, properties = {}) => ({
    stack_name: ["app", ...path.split("/").slice(0, -1)].join("-"),
    resource_name: path.split("/").at(-1)!,
    resource_type: "T",
    properties,
  });
  const version = ({ net = {}, config = {}, attribute = "value" } = {}) => ({
    templates: [
      {
        resources: {
          port: { get_resource: "net" },
          group: { get_attr: ["config", attribute], port: { get_resource: "port" } },
        },
      },
    ],
    resources: [
      previewed("net", net),
      previewed("config", config),
      previewed("port"),
      previewed("group/0/server"),
    ],
  });
  const baseline = [previewed("port"), previewed("group/0/server")];
  const warnings = (change?: object, replaced: string[] = []) =>
    warningsFor({
      stackName: "app",
      existing: ["net", "config", "port", "group", "group/0", "group/0/server"].map((path) => resource(path)),
      changes: { replaced: [...baseline, ...replaced.map((path) => previewed(path))], deleted: [] },
      baseline: { replaced: baseline, deleted: [] },
      versions: change && { before: version(), after: version(change) },
    }).join("\n");

  it("are absent when what they refer to changes in place and keeps its id", () => {
    assert.equal(warnings({ net: { name: "renamed" } }), "");
  });

  it("follow a replacement through every reference", () => {
    assert.match(
      warnings({}, ["net"]),
      /will be replaced: net .*\n.*group\/0\/server \(T; it uses port\), port \(T; it uses net\)/,
    );
  });

  it("follow an attribute of something that changes, and a change of attribute", () => {
    assert.match(
      warnings({ config: { text: "new" } }),
      /may be replaced: group\/0\/server \(T; it uses config\)\.$/,
    );
    assert.match(
      warnings({ attribute: "other" }),
      /may be replaced: group\/0\/server \(T; its references change\)\.$/,
    );
  });

  it("do not promise a deletion that Heat also lists when nothing changes", () => {
    const changes = { replaced: [], deleted: [previewed("group/1")] };
    const [warning] = warningsFor({
      stackName: "app",
      existing: [resource("group/1")],
      changes,
      baseline: changes,
    });
    assert.match(warning, /may be deleted, as Heat cannot tell: group\/1/);
  });

  it("rule nothing out without the versions to compare", () => {
    assert.match(warnings(undefined), /server \(T; Heat cannot tell\), port \(T; Heat cannot tell\)/);
  });
});
