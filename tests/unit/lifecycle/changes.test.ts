import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { unknown } from "../../support/subject";
import { isSecret, revealed } from "../../support/wire";
import { freshToy } from "./fresh-toy";

describe("a diff", () => {
  it("ignores a respelled value, a stated default, an empty list and the generated name", async () => {
    const { toy } = freshToy();
    await toy.up({ colour: "red" });
    const { step } = await toy.preview({ colour: "RED", size: 1, parts: [], name: toy.outputs.name });
    assert.equal(step, "same");
  });

  it("keeps the name when the program stops giving one", async () => {
    const { toy } = freshToy();
    await toy.up({ name: "fixed" });
    assert.equal((await toy.preview({})).step, "same");
  });

  it("does not replace for stating what the service chose by itself", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({});
    assert.equal((await toy.up({ material: "wood" })).step, "update");
    assert.equal(shelf.get(toy.id).status, "new");
  });

  it("names the data that a replacement destroys", async () => {
    const { toy } = freshToy();
    const parts = [{ name: "wheel" }, { name: "key" }];
    await toy.up({ parts });
    assert.match((await toy.preview({ parts, material: "tin" })).warnings, /destroys the wheel, the key/);
  });

  it("deletes first only for a reused name, and only when the successor can be had", async () => {
    const { shelf, toy, ids } = freshToy();
    await toy.up({ name: "a" });
    assert.equal((await toy.preview({ name: "b", material: "tin" })).deleteFirst, false);
    shelf.arm("out-of-stock");
    await assert.rejects(toy.up({ name: "a", material: "tin" }), /out of stock/);
    assert.deepEqual(ids(), [toy.id]);
    assert.equal((await toy.up({ name: "a", material: "tin" })).deleteFirst, true);
  });

  it("holds a refusal back until the values are known", async () => {
    const { toy } = freshToy();
    await toy.up({ size: 5 });
    assert.equal((await toy.preview({ size: 2, colour: unknown() })).step, "update");
    await assert.rejects(toy.preview({ size: 2, colour: "red" }), /size: toys only grow/);
  });

  it("previews an unknown route as an update, and an unknown region as a replacement", async () => {
    const { toy } = freshToy();
    await toy.up({});
    assert.equal((await toy.preview({ shelf: unknown() })).step, "update");
    assert.equal((await toy.preview({ region: unknown() })).step, "replace");
  });

  it("follows replaceOnChanges down to the path", async () => {
    const { toy } = freshToy();
    await toy.up({ labels: { a: "1", "b.c": "1" }, parts: [{ name: "key", count: 1 }] });
    const step = async (change, pattern) => {
      const args = { labels: { a: "1", "b.c": "1" }, parts: [{ name: "key", count: 1 }], ...change };
      return (await toy.preview(args, { replaceOnChanges: [pattern] })).step;
    };
    assert.equal(await step({ labels: { a: "2", "b.c": "1" } }, 'labels["b.c"]'), "update");
    assert.equal(await step({ labels: { a: "1", "b.c": "2" } }, 'labels["b.c"]'), "replace");
    assert.equal(await step({ parts: [{ name: "key", count: 2 }] }, "parts[*].name"), "update");
    assert.equal(await step({ parts: [{ name: "key", count: 2 }] }, "parts[*].count"), "replace");
    assert.equal(await step({ size: 2 }, "*"), "replace");
    assert.equal(await step({}, "*"), "same");
  });

  it("encrypts what is in state when an input becomes secret, touching no object", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({ colour: "red" });
    await toy.up({ colour: pulumi.secret("red") });
    assert.ok(isSecret(toy.state!.outputs.description));
    assert.equal(shelf.get(toy.id).status, "new");
  });
});

describe("a refresh", () => {
  it("reports declared inputs and defaults that drifted, and leaves the rest alone", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({});
    shelf.put({ ...shelf.get(toy.id), labels: { theirs: "x" } });
    assert.equal(await toy.refresh(), "same");
    shelf.put({ ...shelf.get(toy.id), size: 7 });
    assert.equal(await toy.refresh(), "changed");
    assert.equal(revealed(toy.state!.inputs).size, 7);
  });

  it("keeps state when the service cannot be asked", async () => {
    const { shelf, toy, ids } = freshToy();
    await toy.up({});
    shelf.arm("outage");
    await assert.rejects(toy.refresh(), /unreachable/);
    assert.deepEqual(ids(), [toy.id]);
  });

  for (const [status, step] of [
    ["dusty", "update"],
    ["melted", "replace"],
  ]) {
    it(`turns a ${status} object into a ${step}, with the reason`, async () => {
      const { shelf, toy } = freshToy();
      await toy.up({});
      shelf.put({ ...shelf.get(toy.id), status });
      assert.equal(await toy.refresh(), "changed");
      const outcome = await toy.up({});
      assert.deepEqual([outcome.step, outcome.warnings.includes(`it is ${status}`)], [step, true]);
      assert.equal((await toy.up({})).step, "same");
    });
  }
});

describe("a failed update", () => {
  it("is undone when the program goes back, even after a refresh", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({});
    shelf.arm("fail-update");
    await assert.rejects(toy.up({ parts: [{ name: "key" }] }));
    await toy.refresh();
    await toy.up({});
    assert.equal(shelf.get(toy.id).parts, undefined);
  });

  it("becomes a replacement if the object has gone since", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({});
    shelf.arm("fail-update");
    await assert.rejects(toy.up({ size: 2 }));
    shelf.remove(toy.id);
    assert.equal((await toy.up({ size: 2 })).step, "replace");
  });
});

describe("state", () => {
  it("is refused, untouched, when a later release wrote it", async () => {
    const { toy, ids } = freshToy();
    await toy.up({});
    toy.state!.outputs.__state.format = 99;
    for (const run of [() => toy.up({}), () => toy.refresh(), () => toy.destroy()]) {
      await assert.rejects(run(), /format 99.*Upgrade the package/);
    }
    assert.deepEqual(ids(), [toy.id]);
  });
});
