import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { KINDS } from "../../cli/adopt";
import { writeProgram } from "../../cli/adopt/program";
import { commandLine } from "../support/command-line";
import { scratchFolder } from "../support/scratch";

describe("the command line", () => {
  for (const [args, status, printed] of [
    [["adopt", "--help"], 0, /--out <folder>/],
    [["adopt"], 2, /give --uri or --cloud/],
    [["adopt", "--cloud", "c", "--kind", "vm"], 2, /--kind vm needs --uri/],
    [["adopt", "--uri", `qemu+unix:///system?socket=${scratchFolder()}/none`], 1, /^error: .*none/],
    [["leftovers", "--journal", scratchFolder()], 0, /no leftover/],
  ] as const) {
    it(`exits with ${status} for ${args.slice(0, 2).join(" ")}`, async () => {
      const result = await commandLine([...args]);
      assert.equal(result.status, status, result.stderr);
      assert.match(result.stdout + result.stderr, printed);
    });
  }
});

describe("the program that adopt writes", () => {
  it("keeps any text as text", async () => {
    const pieces = [
      "`",
      "${",
      "}",
      "\\",
      '"',
      "'",
      "\n",
      "\r",
      "\u2028",
      "\u202e",
      "\0",
      "\ud800",
      "*/",
      "é",
      "😀",
      " ",
      "__proto__",
    ];
    const texts = fc.sample(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 }), {
      numRuns: 300,
      seed: 1,
    });
    const metadata = Object.fromEntries([...texts, "__proto__"].map((text) => [text, text]));
    const resource = {
      kind: KINDS.at(-1)!,
      id: "`${id}`\n",
      name: "",
      logicalName: "a",
      inputs: { metadata },
    };
    const { text } = await writeProgram([resource], { cloud: '"; exit()' });

    let given;
    const NovaServer = function (...args) {
      given = JSON.stringify(args);
    };
    runInNewContext(text.replace(/^import .*/m, ""), { NovaServer });
    assert.equal(given, JSON.stringify(["a", { cloud: '"; exit()', metadata }, { import: resource.id }]));
    assert.doesNotMatch(text, /[\u202e\0\r]/);
  });
});
