import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder, withEnv } from "../../support/scratch";
import { Shelf } from "../../support/toy";
import { assertNoTrace } from "../../support/wire";
import { freshToy } from "./fresh-toy";

describe("the settings that reach a location", () => {
  const setPassword = (shelf: Shelf, password: string) =>
    writeFileSync(join(shelf.folder, "password"), password);

  it("changes in state alone when it reaches the same location", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({});
    assert.equal((await toy.up({ shelf: shelf.folder, region: "north", password: "x" })).step, "update");
    assert.equal(shelf.get(toy.id).status, "new");
  });

  it("moves the object when the region changes, new one first", async () => {
    const { toy } = freshToy();
    await toy.up({ name: "fixed" });
    const { step, deleteFirst } = await toy.preview({ name: "fixed", region: "south" });
    assert.deepEqual([step, deleteFirst], ["replace", false]);
  });

  it("does not take a change of region as leave to change the rest of the location", async () => {
    const { toy } = freshToy();
    await toy.up({});
    await assert.rejects(toy.preview({ region: "south", shelf: scratchFolder() }), /settings now reach/);
  });

  it("moves the object where replaceOnChanges asks for it", async () => {
    const { shelf, toy, ids } = freshToy();
    const other = new Shelf(scratchFolder());
    await toy.up({ shelf: shelf.folder });
    await toy.up({ shelf: other.folder }, { replaceOnChanges: ["shelf"] });
    assert.deepEqual([ids(), other.all().length], [[], 1]);
  });

  it("falls back on ambient credentials when the stored ones have gone stale", async () => {
    const { shelf, toy, ids } = freshToy();
    await toy.up({ password: "first-password" });
    setPassword(shelf, "second-password");
    await assert.rejects(toy.destroy(), /\[secret\] is wrong/);
    await withEnv({ TOY_PASSWORD: "second-password" }, () => toy.destroy());
    assert.deepEqual(ids(), []);
    assertNoTrace("first-password", toy.transcript);
  });

  it("deletes a replaced object with the credentials that were rotated in the same change", async () => {
    const { shelf, toy, ids } = freshToy();
    await toy.up({ password: "first" });
    setPassword(shelf, "second");
    await toy.up({ password: "second", material: "tin" });
    assert.deepEqual(ids(), [toy.id]);
  });
});
