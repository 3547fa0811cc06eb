import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { decodeText, readText } from "../../../sdk/files/text-file";
import { parseYaml } from "../../../sdk/files/yaml-file";
import { spawnSync } from "../../support/child-process";
import { writeTree } from "../../support/heat-tree";

const valueOf = (text: string, options?) => parseYaml(text, "f", options).value;

describe("YAML files", () => {
  it("read the same however they were saved", () => {
    const text = "a: |\n  née\n  two\nb: yes\n";
    const utf16 = (source: string) => Buffer.from(source, "utf16le");
    for (const bytes of [
      Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`),
      Buffer.from(text.replaceAll("\n", "\r")),
      Buffer.from(`%YAML 1.1\n---\n${text}...\n`),
      Buffer.from('{\n\t"a": "n\\u00e9e\\ntwo\\n",\n\t"b": true\n}'),
      utf16(`\uFEFF${text}`),
      utf16(text),
      utf16(`\uFEFF${text}`).swap16(),
    ]) {
      assert.deepEqual(valueOf(decodeText(bytes, "f")), { a: "née\ntwo\n", b: true });
    }
  });

  it("are refused, at the line, in an encoding that would be a guess", () => {
    assert.throws(
      () => decodeText(Buffer.from("a: 1\nb: née", "latin1"), "f"),
      /f, line 2: .*Save the file as UTF-8/,
    );
  });

  it("have their merges expanded, the first map winning, and know each key's line", () => {
    const file = parseYaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\n", "f");
    assert.deepEqual(file.value.c, { x: 3, y: 1, z: 2 });
    assert.deepEqual(
      ["x", "y", "z", "none"].map((key) => file.lineOf(["c", key])),
      [4, 1, 2, 3],
    );
  });

  it("may continue brackets and quotes in any column, as PyYAML allows", () => {
    const text = `a:\n  b: [{\n    c: "[",\n  }, d\ne]\n  f: "one\n\ntwo \\"\nthree"\n  g: |\n    ["\nh: 'it''\ns'\n`;
    const file = parseYaml(text, "f");
    assert.deepEqual(file.value, {
      a: { b: [{ c: "[" }, "d e"], f: 'one\ntwo " three', g: '["\n' },
      h: "it' s",
    });
    assert.equal(file.lineOf(["h"]), 12);
  });

  it("keep the later of two equal keys, unless that is to be refused", () => {
    assert.deepEqual(valueOf("a: 1\na: 2"), { a: 2 });
    assert.throws(
      () => valueOf("a: 1\na: 2", { uniqueKeys: true }),
      /line 2: the key "a" is in this map twice/,
    );
    assert.deepEqual(valueOf("<<: {a: 1}\na: 2", { uniqueKeys: true }), { a: 2 });
  });

  it("keep a no-break space that is part of a text", () => {
    const text = 'a: 10\u00A0km\nb: "Note:\u00A0c"\nd: |\n  \u00A0e\n';
    assert.deepEqual(valueOf(text), { a: "10\u00A0km", b: "Note:\u00A0c", d: "\u00A0e\n" });
  });

  it("take __proto__ for a key like any other", () => {
    assert.deepEqual(Object.keys(valueOf("__proto__: {polluted: true}")), ["__proto__"]);
  });

  for (const [text, problem] of [
    ["a: 1\nb: [hush\nc: 2", /line 3: this is not valid YAML/],
    ['a: 1\nb: "hush" hush', /line 2: this is not valid YAML/],
    ['a: 1\nb: "\\hush"', /line 2: a backslash/],
    ["a: 1\nb: |hush", /line 2: this is not valid YAML/],
    ["a:\n\tb: hush", /line 2: .*has a tab/],
    ["a: 1\nb: *hush", /line 2: this alias has no anchor/],
    ["a: 1\nb: !hush x", /line 2: this tag is not supported/],
    ["a: 1\nb: {{ hush }}", /line 2: .*Jinja/],
    ["```yaml\na: hush\n```", /line 1: this is a Markdown fence/],
    ["a:\u00A0hush\nb: 2", /line 1: .*no-break space/],
    ["a:\n  b:\u00A0hush", /line 2: .*no-break space/],
    ["a:\n\u00A0 b: hush", /line 2: .*no-break space/],
    ["a:\n  -\u00A0hush", /line 2: .*no-break space/],
    ['// hush\n{\n  "a": 1\n}', /line 1: neither JSON nor YAML has comments/],
    ["a: 1\n---\nb: hush", /line 2: a second document/],
    ["a: &a [hush, *a]", /line 1: .*an alias holds itself/],
  ] as const) {
    it(`are refused without being quoted: ${JSON.stringify(text)}`, () => {
      assert.throws(() => valueOf(text), problem);
      assert.throws(
        () => valueOf(text),
        (error: Error) => !/hush|\\h/.test(error.message),
      );
    });
  }

  it("are not read when they are too large, or not files", () => {
    const folder = writeTree({ "huge.yaml": "" });
    truncateSync(join(folder, "huge.yaml"), 2 ** 32);
    assert.throws(() => readText(join(folder, "huge.yaml")), /larger than the limit of 4 MiB/);
    assert.throws(() => readText(folder), /is not a file/);
  });

  it("are refused within a small heap when aliases or nesting make them huge", () => {
    const script = `
      const { parseYaml } = require(${JSON.stringify(require.resolve("../../../sdk/files/yaml-file"))});
      const levels = (first, next) => [first, ...Array.from({ length: 30 }, (_, n) => \`a\${n + 1}: &a\${n + 1} \${next("*a" + n)}\`)].join("\\n");
      for (const text of [
        levels("a0: &a0 [x]", (alias) => \`[\${alias}, \${alias}]\`),
        levels("a0: &a0 {}", (alias) => \`{<<: [\${alias}, \${alias}]}\`),
        levels("a0: &a0 " + "x".repeat(1e6), (alias) => \`[\${alias}, \${alias}]\`),
        "[".repeat(1e5),
        "[" + "1,".repeat(1e6) + "1]",
      ]) try { parseYaml(text, "f"); } catch (error) { console.log(error.message); }`;
    const { stdout, stderr } = spawnSync(process.execPath, [
      "--max-old-space-size=256",
      "--require=tsx/cjs",
      "-e",
      script,
    ]);
    assert.equal(
      stdout.toString().match(/over the limit|nested more than/g)?.length,
      5,
      `${stdout}${stderr}`,
    );
  });
});
