import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { isoImage } from "../../../provider/seed/iso";
import { toYaml } from "../../../provider/formats/yaml-writer";
import { execFileSync } from "../../support/child-process";
import { unpack, useCloudInit } from "./readers";

function contentOf(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const paths = files.map((file) => join(file.parentPath, file.name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path)]));
}

describe("the ISO writer", () => {
  it("writes a small tree so that xorriso extracts the same files", () => {
    const name = fc.stringMatching(/^[A-Za-z0-9_][A-Za-z0-9_. é-]{0,60}[a-c]$/);
    const path = fc.tuple(fc.array(fc.constantFrom("a.d", "A.d", "openstack.d"), { maxLength: 3 }), name);
    const size = fc.constantFrom(0, 1, 2047, 2048, 2049, 70_000);
    const files = fc.array(fc.tuple(path, size), { minLength: 1, maxLength: 10, size: "max" });
    fc.assert(
      fc.property(files, (entries) => {
        const tree = Object.fromEntries(
          entries.map(([[folders, file], bytes]) => [
            [...folders, file].join("/"),
            Buffer.alloc(bytes, file),
          ]),
        );
        assert.deepEqual(contentOf(unpack(isoImage("label", tree), "-charset", "UTF-8").files), tree);
      }),
      { numRuns: 20 },
    );
  });

  it("refuses more files than a folder's sector lists", () => {
    const files = Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`file${index}`, ""]));
    assert.throws(() => isoImage("label", files), /cannot hold this many files/);
  });

  it("gives a reader without Joliet every file, under a short name", () => {
    const image = isoImage("label", { "folder/long name one": "1", "folder/long name two": "2" });
    assert.deepEqual(contentOf(unpack(image, "-read_fs", "ecma119").files), {
      "FOLDER_0/LONG_N_0": Buffer.from("1"),
      "FOLDER_0/LONG_N_1": Buffer.from("2"),
    });
  });

  it("labels the image for blkid", () => {
    const { iso } = unpack(isoImage("config-2", { a: "" }));
    assert.match(
      execFileSync("blkid", ["--probe", iso], { encoding: "utf8" }),
      / LABEL="config-2" TYPE="iso9660"/,
    );
  });
});

describe("the YAML that a seed holds", () => {
  const { loadYaml } = useCloudInit();
  const traps = [
    "no",
    "Yes",
    "ON",
    "y",
    "~",
    "null",
    "",
    " ",
    "0644",
    "0o644",
    "0x1F",
    "0b1",
    "1_000",
    "52:54:00:12:34:56",
    "1:30",
    "1e3",
    "1.",
    ".5",
    ".inf",
    ".NaN",
    "2001-12-14",
    "2001-12-14 21:59:43.10 -5",
    "=",
    "<<",
    "-",
    "---",
    "? a",
    "a: b",
    "a #b",
    "*a",
    "!a",
    "%a",
    "a\nb\n",
    "\n a\n\n",
    "a\r\nb",
    "\t",
    "\0",
    "\x7f",
    "\x85",
    "\u2028",
    "\uFEFF",
    "\uFFFF",
    "🦆",
    "__proto__",
    "k".repeat(1023),
    "k".repeat(1024),
    "k".repeat(1025),
    "é".repeat(171),
  ];

  it("reads back in PyYAML as text, wherever text looks like something else", async () => {
    const value = { values: traps, keys: Object.fromEntries(traps.map((trap) => [trap, [trap]])) };
    assert.deepEqual(await loadYaml(toYaml(value)), value);
  });

  it("reads back the same in PyYAML, whatever the value", () => {
    const yamlish = fc.string({ unit: fc.constantFrom(..."0123456789:.-_+eExob/ \n#yYnN") });
    const text = fc.oneof(fc.constantFrom(...traps), yamlish, fc.string(), fc.string({ unit: "binary" }));
    const number = fc.oneof(
      fc.integer(),
      fc.double({ noNaN: true, noDefaultInfinity: true }),
      fc.constantFrom(1e21, -1e-7),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        text,
        number,
        fc.boolean(),
        fc.constant(null),
        fc.array(tie("value")),
        fc.dictionary(text, tie("value")),
      ),
    }));
    return fc.assert(
      fc.asyncProperty(fc.dictionary(text, value), async (given) => {
        assert.deepEqual(await loadYaml(toYaml(given)), JSON.parse(JSON.stringify(given)));
      }),
      { numRuns: 300 },
    );
  });
});
