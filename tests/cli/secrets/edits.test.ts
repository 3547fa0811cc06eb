import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { EVERY_FAULT, SEED, SEED_LABEL } from "../../support/faults/settings";
import { scratchFolder } from "../../support/scratch";
import { toyStack } from "../../support/toy-stack";
import { inClear } from "../../support/wire";
import { filesIn } from "./traces";

const TOYS = EVERY_FAULT ? 60 : 14;

/** Where a secret can be. `args` takes the value, which may be absent, and what marks it as secret. */
const POSITIONS = {
  text: { path: "colour", args: (value, mark) => ({ colour: value && mark(value) }) },
  mapEntry: {
    path: "labels.key",
    args: (value, mark) => ({ labels: { a: "b", key: value && mark(value) } }),
  },
  wholeMap: { path: "labels.key", args: (value, mark) => ({ labels: mark({ a: "b", key: value }) }) },
  listItem: {
    path: "parts[0].name",
    args: (value, mark) => ({ parts: [{ name: mark(value ?? "none") }, { name: "wheel" }] }),
  },
};

const cases = fc
  .record({
    position: fc.constantFrom(...Object.keys(POSITIONS)),
    givenBy: fc.constantFrom("args", "transformations", "transforms"),
    edit: fc.constantFrom("kept", "rotated", "removed", "placeholder", "moved", "unmarked"),
    ignores: fc.constantFrom("nothing", "input", "path"),
    replaceOnChanges: fc.constantFrom(false, false, false, true),
    additionalSecretOutputs: fc.constantFrom(false, false, true),
    drifts: fc.constantFrom("never", "before the edit", "after the edit"),
    fails: fc.constantFrom("never", "never", "update", "replacement"),
  })
  // A program that gives the value as plain text, when drift has taken it out of state, has published it itself.
  .filter(({ edit, drifts }) => edit !== "unmarked" || drifts === "never");

/** Whatever the seed: each kind of failure, a value that is marked twice, and ignored drift that moved the secret. */
const IN_EVERY_SAMPLE = [
  { edit: "kept", fails: "update" },
  { edit: "rotated", fails: "replacement", additionalSecretOutputs: true },
  { edit: "removed", ignores: "input", drifts: "before the edit" },
].map((one) => ({ position: "mapEntry", givenBy: "args", ...one }));

/** The two ends of a secret, which no escape changes. What is between them changes under every escape. */
const endsOf = (name: string, version: number) =>
  createHash("sha256").update(`${name} ${version}`).digest("hex").slice(0, 24).match(/.{12}/g)!;
const secretOf = (name: string, version: number) => endsOf(name, version).join(`"'é\\ <&\n`);

function tracesOf(name: string) {
  const ends = [0, 1].flatMap((version) => endsOf(name, version));
  const inBase64 = (end) => [0, 1, 2].map((skip) => btoa(end.slice(skip, skip + 9)));
  return ends.flatMap((end) => [end.slice(0, 10), end.slice(2), end.toUpperCase(), ...inBase64(end)]);
}

const secret = (value) => ({ secret: value });
const plain = (value) => value;

function editedArgs({ name, position, edit }) {
  const { args } = POSITIONS[position];
  const value = secretOf(name, 0);
  const elsewhere = POSITIONS[position === "text" ? "mapEntry" : "text"];
  return {
    kept: args(value, secret),
    rotated: args(secretOf(name, 1), secret),
    removed: args(undefined, plain),
    placeholder: args("placeholder", plain),
    moved: { ...args(undefined, plain), ...elsewhere.args(value, secret) },
    unmarked: args(value, plain),
  }[edit];
}

const inputOf = ({ position }) => POSITIONS[position].path.split(/\W/)[0];

function declaration(toy, stage: "first" | "edited" | "repaired") {
  const { name, position, givenBy } = toy;
  const { path, args } = POSITIONS[position];
  const options = {
    ignoreChanges: { input: [inputOf(toy)], path: [path] }[toy.ignores],
    replaceOnChanges: toy.replaceOnChanges ? [inputOf(toy)] : undefined,
    additionalSecretOutputs: toy.additionalSecretOutputs ? [inputOf(toy), "finish"] : undefined,
  };
  if (stage === "first") return { name, givenBy, options, args: args(secretOf(name, 0), secret) };
  const material = stage === "edited" && toy.fails === "replacement" ? "ice" : undefined;
  const size = toy.fails === "update" ? 2 : undefined;
  return { name, givenBy, options, args: { ...editedArgs(toy), material, size } };
}

describe(`secrets under any options, edits, drift and failures (${SEED_LABEL})`, () => {
  it("reach a program as secret outputs, and never state, history, the journal or the terminal", async () => {
    const toys = [...IN_EVERY_SAMPLE, ...fc.sample(cases, { seed: SEED, numRuns: TOYS })].map((one, at) => ({
      name: `t${at}`,
      ...one,
    }));
    const { stack, shelf, program } = await toyStack();
    const folder = (stack.env.PRIVATE_FOLDER = scratchFolder());
    program(readFileSync(join(__dirname, "../../fixtures/secret-toys-program.js"), "utf8"));
    const backEnd = fileURLToPath(stack.env.PULUMI_BACKEND_URL!);
    const journal = stack.env.PULUMI_PRIVATE_CLOUD_JOURNAL_DIR!;
    const problems = new Map<string, string>();
    const report = (toy, kind: string, problem: string) =>
      problems.has(toy.name + kind) || problems.set(toy.name + kind, `${JSON.stringify(toy)}\n  ${problem}`);

    async function run(step: string, stage, command: () => Promise<string>) {
      writeFileSync(join(folder, "toys.json"), JSON.stringify(toys.map((toy) => declaration(toy, stage))));
      writeFileSync(join(folder, "read"), "");
      const printed = await command();
      const lines = readFileSync(join(folder, "read"), "utf8").split("\n").filter(Boolean);
      const read = lines.map((line) => JSON.parse(line));
      const readInClear = JSON.stringify(read.filter(({ isSecret }) => !isSecret));
      const texts = [printed, ...filesIn(backEnd), ...filesIn(journal)];
      for (const toy of toys) {
        // A program that holds the value as plain text can read it back as that.
        for (const text of toy.edit === "unmarked" ? texts : [...texts, readInClear]) {
          const at = Math.max(...tracesOf(toy.name).map((trace) => text.indexOf(trace)));
          const around = text.slice(Math.max(0, at - 200), at + 40).replace(/\s+/g, " ");
          if (at >= 0) report(toy, "shows", `shows after the ${step}: ${around}`);
        }
        for (const { field, value } of read.filter(({ name }) => name === toy.name)) {
          if (inClear(value).includes("[secret]")) report(toy, field, `${field} is wrapped in the ${step}`);
        }
      }
      return { printed, read };
    }

    function assertEchoed({ read }, expected: typeof toys) {
      assert.ok(expected.length > 0);
      for (const toy of expected) {
        const field = inputOf(toy);
        const value = POSITIONS[toy.position].args(secretOf(toy.name, 0), plain)[field];
        const found = read.find((one) => one.name === toy.name && one.field === field);
        if (!found?.isSecret || !isDeepStrictEqual(found.value, value)) {
          report(toy, "echo", `the program read ${JSON.stringify(found)}`);
        }
      }
    }

    const caseOf = (onShelf) => toys.find(({ name }) => name === onShelf.name.split("-")[0])!;

    function drift(when: string) {
      for (const toy of shelf.all()) {
        if (caseOf(toy).drifts !== when) continue;
        const labels = toy.labels && { a: toy.labels.key ?? "c", copy: toy.labels.key };
        shelf.put({ ...toy, labels, colour: toy.colour && `dark ${toy.colour}` });
      }
    }

    assertEchoed(await run("first up", "first", () => stack.up("--diff")), toys);
    drift("before the edit");
    await run("first refresh", "first", () => stack.refresh("--diff"));
    const unchanged = toys.filter(({ edit, drifts }) => edit === "kept" && drifts !== "before the edit");
    assertEchoed(await run("preview", "edited", () => stack.preview("--diff")), unchanged);
    const refusing = shelf.all().filter((toy) => caseOf(toy).fails === "update");
    for (const { name } of refusing) shelf.arm(`refuse-${name}`);
    const { printed } = await run("failing up", "edited", () =>
      stack.failing("up", "--yes", "--skip-preview", "--diff", "--continue-on-error"),
    );
    assert.match(printed, /cannot go .*\[secret\]/);
    assert.match(printed, /the toy melted/);
    drift("after the edit");
    for (const { name } of refusing) shelf.trips(`refuse-${name}`);
    await run("last up", "repaired", () => stack.up("--diff", "--refresh"));

    assert.ok(problems.size === 0, [...problems.values()].join("\n"));
    assert.equal(shelf.all().length, toys.length);
    for (const kept of ["history", "backups"]) {
      assert.match(filesIn(join(backEnd, ".pulumi", kept)).join(), /"ciphertext"/);
    }
  });
});
