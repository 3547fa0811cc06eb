import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { Subject } from "../../support/subject";
import { Toy } from "../../support/toy";
import { freshToy } from "./fresh-toy";

async function upWithDeadEngine(toy: Subject, args) {
  toy.engineIsAlive = false;
  await assert.rejects(toy.up(args), /stopped answering/);
  toy.engineIsAlive = true;
}

describe("an interrupted create", () => {
  for (const fault of ["lose-request", "lose-reply"]) {
    it(`makes one object when the service is made to ${fault.replace("-", " the ")}`, async () => {
      const { shelf, toy, ids } = freshToy();
      shelf.arm(fault);
      await toy.up({});
      assert.deepEqual(ids(), [toy.id]);
    });
  }

  it("records an object that a refused call left behind", async () => {
    const { shelf, toy, ids } = freshToy();
    shelf.arm("refuse-after-making");
    await assert.rejects(toy.up({}), /shelf is full/);
    assert.deepEqual(ids(), [toy.id]);
  });

  it("keeps the generated name", async () => {
    const { shelf, toy } = freshToy();
    await upWithDeadEngine(toy, {});
    const [{ name }] = shelf.all();
    await toy.up({});
    assert.equal(toy.outputs.name, name);
  });

  it("takes over an object whose request arrived only after the search for it", async () => {
    const { shelf, toy, ids } = freshToy();
    await upWithDeadEngine(toy, { colour: "red" });
    const [late] = ids();
    shelf.delay(late);
    await toy.up({ colour: "blue" });
    assert.deepEqual([toy.id, ids(), shelf.get(late).colour], [late, [late], "blue"]);
  });

  it("makes such an object again, with a warning, when a change replaces it", async () => {
    const { shelf, toy, ids } = freshToy();
    await upWithDeadEngine(toy, { material: "wood" });
    const [late] = ids();
    shelf.delay(late);
    assert.match((await toy.up({ material: "tin" })).warnings, /It is deleted and made again/);
    assert.notEqual(toy.id, late);
    assert.deepEqual([ids(), shelf.get(toy.id).material], [[toy.id], "tin"]);
    assert.equal((await toy.up({ material: "tin" })).step, "same");
  });

  it("takes over a failure that the engine never heard of", async () => {
    const { toy, ids } = freshToy();
    await upWithDeadEngine(toy, { material: "ice" });
    await assert.rejects(toy.up({ material: "ice" }), /melted/);
    assert.deepEqual(ids(), [toy.id]);
  });

  it("updates the leftover when the program has since changed in place", async () => {
    const { shelf, toy, ids } = freshToy();
    await upWithDeadEngine(toy, { colour: "red" });
    const before = ids();
    await toy.up({ colour: "blue", name: "renamed" });
    assert.deepEqual(ids(), before);
    assert.deepEqual([shelf.get(toy.id).colour, shelf.get(toy.id).name], ["blue", "renamed"]);
  });

  it("makes it again, with a warning, when the change replaces", async () => {
    const { shelf, toy, ids } = freshToy();
    await upWithDeadEngine(toy, { material: "wood" });
    assert.match(
      (await toy.up({ material: "tin" })).warnings,
      /material changed since. It is deleted and made again/,
    );
    assert.deepEqual([ids(), shelf.get(toy.id).material], [[toy.id], "tin"]);
  });

  it("says in the preview what making it again destroys", async () => {
    const { toy, ids } = freshToy();
    const parts = [{ name: "wheel" }];
    await toy.loseResult({ material: "wood", parts });
    const before = ids();
    assert.equal((await toy.preview({ material: "wood", parts })).warnings, "");
    assert.match(
      (await toy.preview({ material: "tin", parts })).warnings,
      /made again, which destroys the wheel/,
    );
    assert.deepEqual(ids(), before);
  });

  it("never deletes the object when `up --replace` meets the entry of a result that was saved", async () => {
    const { toy, ids } = freshToy();
    toy.programIsAlive = false;
    await toy.up({});
    toy.programIsAlive = true;
    toy.ageJournal();
    const old = toy.state;
    assert.match((await toy.up({}, { replace: true })).warnings, /Nothing was deleted/);
    assert.deepEqual(ids(), [old!.id]);

    // Had that run been killed first, the old one's delete would come in a later run.
    await Object.assign(new Subject(Toy), { state: old }).destroy();
    assert.deepEqual(ids(), [old!.id]);
    await toy.destroy();
    assert.deepEqual([ids(), readdirSync(toy.journalDir)], [[], []]);
  });

  it("still deletes the object when the result of that take-over was lost", async () => {
    const { toy, ids } = freshToy();
    toy.programIsAlive = false;
    await toy.up({});
    toy.ageJournal();
    await toy.loseResult({}, { replace: true });
    await toy.destroy();
    assert.deepEqual(ids(), []);
  });

  it("replaces an object whose entry is still there, when a change says so", async () => {
    const { toy, ids } = freshToy();
    toy.programIsAlive = false;
    await toy.up({});
    const old = toy.id;
    assert.equal((await toy.up({ material: "tin" })).warnings, "");
    assert.notEqual(toy.id, old);
    assert.deepEqual(ids(), [toy.id]);
  });

  it("takes over the new object of a replacement, never the old", async () => {
    const { toy, ids } = freshToy();
    await toy.up({});
    const old = toy.id;
    await upWithDeadEngine(toy, { material: "tin" });
    const [successor] = ids().filter((id) => id !== old);
    await toy.up({ material: "tin" });
    assert.deepEqual([toy.id, ids()], [successor, [successor]]);
  });

  it("warns of the new object of a replacement that the program then took back", async () => {
    const { shelf, toy, ids } = freshToy();
    await toy.up({});
    await upWithDeadEngine(toy, { material: "tin" });
    const [successor] = ids().filter((id) => id !== toy.id);
    assert.ok((await toy.up({})).warnings.includes(successor));
    shelf.remove(successor);
    assert.equal((await toy.up({})).warnings, "");
    assert.deepEqual(readdirSync(toy.journalDir), []);
  });

  it("does not warn of the object that it is replacing", async () => {
    const { toy } = freshToy();
    await toy.up({});
    assert.equal((await toy.up({ material: "tin" })).warnings, "");
  });

  it("leaves alone what another back end made for the same URN, also at the same time", async () => {
    const { toy, ids } = freshToy();
    const twin = Object.assign(new Subject(Toy, toy.name), { journalDir: toy.journalDir });
    await Promise.all([toy.up({}), twin.up({})]);
    assert.notEqual(toy.id, twin.id);
    await twin.destroy();
    assert.deepEqual(ids(), [toy.id]);
  });

  it("forgets a leftover that was imported, so that no replacement takes it over", async () => {
    const { toy, ids } = freshToy();
    await upWithDeadEngine(toy, {});
    const [leftover] = ids();
    await toy.up({}, { import: leftover });
    await toy.up({}, { replace: true });
    assert.notEqual(toy.id, leftover);
    assert.deepEqual(ids(), [toy.id]);
  });

  it("treats a damaged journal as lost", async () => {
    const { toy, ids } = freshToy();
    await upWithDeadEngine(toy, {});
    const [leftover] = ids();
    writeFileSync(join(toy.journalDir, readdirSync(toy.journalDir)[0]), '{"nonce":');
    assert.ok((await toy.up({})).warnings.includes(leftover));
  });

  it("makes nothing when the journal cannot be written, and names the setting", async () => {
    const { toy, ids } = freshToy();
    toy.journalDir = join(__filename, "not-a-folder");
    await assert.rejects(toy.up({}), /PULUMI_PRIVATE_CLOUD_JOURNAL_DIR/);
    assert.deepEqual(ids(), []);
  });
});

describe("an interrupted update", () => {
  it("is undone when the program is put back, also after a second one and a refresh", async () => {
    const { shelf, toy } = freshToy();
    await toy.up({ colour: "red" });
    await toy.loseResult({ colour: "red", labels: { a: "b" } });
    await toy.loseResult({ colour: pulumi.secret("hush-hush"), labels: { a: "b" } });
    const [file] = readdirSync(toy.journalDir);
    assert.doesNotMatch(readFileSync(join(toy.journalDir, file), "utf8"), /hush-hush/);
    await toy.refresh();
    assert.match((await toy.up({ colour: "red" })).warnings, /update of labels and colour was interrupted/);
    assert.deepEqual([shelf.get(toy.id).colour, shelf.get(toy.id).labels], ["red", undefined]);
    assert.deepEqual(readdirSync(toy.journalDir), []);
  });

  it("is not suspected when only the program died, after the result was saved", async () => {
    const { toy } = freshToy();
    await toy.up({});
    toy.programIsAlive = false;
    await toy.up({ colour: "red" });
    assert.equal((await toy.preview({ colour: "red" })).step, "same");
  });
});
