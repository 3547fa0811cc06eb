import assert from "node:assert/strict";
import { freshToy } from "./fresh-toy";

describe("an import", () => {
  const theirs = { id: "id-1", name: "theirs", material: "tin", colour: "red", size: 9, status: "new" };
  const options = { import: "theirs" };

  function handMade() {
    const fresh = freshToy();
    fresh.shelf.put(theirs);
    return fresh;
  }

  it("takes what cannot be read back as given, and changes nothing", async () => {
    const { shelf, toy } = handMade();
    await toy.up({ parts: [{ name: "key" }] }, options);
    assert.equal((await toy.up({ parts: [{ name: "key" }] }, options)).step, "same");
    assert.deepEqual(shelf.all(), [theirs]);
  });

  it("applies no default to what the program leaves out, then or later", async () => {
    const { shelf, toy } = handMade();
    await toy.up({ colour: "red" }, options);
    assert.equal(await toy.refresh(), "same");
    await toy.up({ colour: "blue" });
    await toy.up({});
    assert.deepEqual([shelf.get("id-1").size, shelf.get("id-1").colour], [9, "blue"]);
  });

  it("starts to manage an input that is stated later, without touching an object that matches", async () => {
    const { shelf, toy } = handMade();
    await toy.up({}, options);
    await toy.up({ material: "tin", size: 9 });
    assert.deepEqual(shelf.all(), [theirs]);
    await assert.rejects(toy.preview({ material: "tin", size: 8 }), /only grow/);
  });

  it("fails in the preview on a mismatch or a missing object", async () => {
    const { toy } = handMade();
    await assert.rejects(toy.preview({ size: 2 }, options), /its size is 9/);
    await assert.rejects(toy.preview({}, { import: "nobody" }), /no toy has the id or name "nobody"/);
  });

  it("adopts with importIfExists what is there, and creates what is not", async () => {
    const { shelf, toy } = handMade();
    await toy.up({ name: "theirs" }, { importIfExists: "theirs" });
    assert.deepEqual([toy.id, shelf.all()], ["id-1", [theirs]]);

    const other = freshToy();
    await other.toy.up({ name: "theirs" }, { importIfExists: "theirs" });
    assert.deepEqual(other.ids(), [other.toy.id]);
    assert.equal((await other.toy.up({ name: "theirs" })).step, "same");
  });

  it("refuses a replacement, or another object, while the option is set", async () => {
    const { toy } = handMade();
    await toy.up({ material: "tin" }, options);
    await assert.rejects(toy.preview({ material: "wood" }, options), /cannot happen while .* import is set/);
    await assert.rejects(toy.preview({ material: "tin" }, { import: "other" }), /already manages/);
  });
});
