import assert from "node:assert/strict";
import { importProgress, isBlank } from "../../../provider/glance/status";

describe("an import on a Glance that shows no tasks", () => {
  const LOCK = { os_glance_import_task: "t" };
  const BEGUN = { os_glance_failed_import: "", os_glance_importing_to_stores: "first" };
  const stateOf = (image, previous?) => importProgress(image, [], previous).state;

  it("is pending until Glance has begun it, and while it runs", () => {
    const queued = { status: "queued" };
    for (const image of [queued, { ...queued, ...LOCK }, { status: "importing", ...BEGUN }])
      assert.equal(stateOf(image, queued), "pending");
  });

  it("has failed when the image is queued again", () => {
    const image = { status: "queued", ...BEGUN };
    assert.deepEqual([stateOf(image), isBlank(image)], ["failed", false]);
    assert.equal(stateOf({ status: "queued" }, { status: "importing" }), "failed");
  });

  it("has failed when its task lets go of an image that is not active", () => {
    const importing = { status: "importing", ...BEGUN };
    assert.equal(stateOf(importing, { ...importing, ...LOCK }), "failed");
    assert.equal(stateOf({ ...importing, status: "active" }, { ...importing, ...LOCK }), "done");
  });
});
