import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { freshToy } from "./fresh-toy";

const TIN = { material: "tin", parts: [{ name: "key" }] };

async function driftedToy(args: object = TIN) {
  const { shelf, toy, ids } = freshToy();
  await toy.up(args);
  const recast = (material: string) => shelf.put({ ...shelf.get(toy.id), material });
  recast("wood");
  assert.equal(await toy.refresh(), "changed");
  return { shelf, toy, ids, recast };
}

describe("drift that only a replacement could undo", () => {
  it("is a warning, through any number of refreshes and updates", async () => {
    const { shelf, toy, ids } = await driftedToy();
    const before = ids();
    await toy.refresh();
    const { step, warnings } = await toy.up(TIN);
    assert.equal(step, "same");
    assert.match(
      warnings,
      /material was changed outside Pulumi, to "wood".*destroy the key.*replaceOnChanges/,
    );
    assert.deepEqual(await toy.knownInPreview({ ...TIN, size: 2 }).then(({ step }) => step), "update");
    await toy.up({ ...TIN, size: 2 });
    assert.match((await toy.preview({ ...TIN, size: 2 })).warnings, /material was changed/);
    assert.deepEqual([ids(), shelf.get(toy.id).size, toy.outputs.material], [before, 2, "wood"]);
  });

  it("is kept when a repair finds it", async () => {
    const { shelf, toy } = freshToy();
    await toy.up(TIN);
    shelf.put({ ...shelf.get(toy.id), status: "dusty" });
    await toy.refresh();
    shelf.put({ ...shelf.get(toy.id), material: "wood" });
    assert.equal((await toy.up(TIN)).step, "update");
  });

  it("is forgotten once the program or the object agrees", async () => {
    const { toy, recast } = await driftedToy();
    const quiet = { step: "same", replaces: [], deleteFirst: false, warnings: "" };
    assert.deepEqual(await toy.preview({ ...TIN, material: "wood" }), quiet);
    recast("tin");
    await toy.refresh();
    assert.deepEqual(await toy.preview(TIN), quiet);
  });

  it("replaces where the program asks for that", async () => {
    const { toy } = await driftedToy();
    assert.equal((await toy.preview({ ...TIN, material: "ice" })).step, "replace");
    assert.equal((await toy.preview(TIN, { replaceOnChanges: ["material"] })).step, "replace");
  });

  it("keeps the program's secret value secret", async () => {
    const { toy } = await driftedToy({ material: pulumi.secret("tin") });
    await toy.up({ material: pulumi.secret("tin"), size: 2 });
    assert.doesNotMatch(toy.transcript, /"tin"/);
  });
});
