import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { decodeText } from "../../../provider/formats/text";
import { readText } from "../../../sdk/files/text-file";
import { parseYaml } from "../../../provider/formats/yaml-reader";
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
      utf16(`\uFEFF${text}`).swap16(),
    ]) {
      assert.deepEqual(valueOf(decodeText(bytes)), { a: "née\ntwo\n", b: true });
    }
  });

  it("are refused by the path of a value that is not UTF-8, but not for such a comment", () => {
    const latin1 = (text: string) => valueOf(decodeText(Buffer.from(text, "latin1")));
    assert.throws(
      () => latin1("a: 1\nb:\n  - c: née"),
      /f, line 3: b\.0\.c has bytes .* Save the file as UTF-8/,
    );
    assert.throws(() => latin1("a:\n  née: 1"), /f, line 2: a has bytes/);
    assert.deepEqual(latin1("# née\na: 1 # née"), { a: 1 });
  });

  it("are refused in UTF-16 that has no byte-order mark", () => {
    assert.throws(
      () => valueOf(decodeText(Buffer.from("a: 1", "utf16le"))),
      /line 1: .*Save the file as UTF-8/,
    );
  });

  it("have merged keys in PyYAML's order, and the later of two merges wins", () => {
    const maps = "a: &a {x: 1}\nb: &b {y: 2, x: 2}\n";
    const entriesOf = (text: string) => Object.entries(valueOf(maps + text).c).join(" ");
    assert.equal(entriesOf("c: {z: 3, <<: [*a, *b]}"), "y,2 x,1 z,3");
    assert.equal(entriesOf("c: {<<: *a, <<: *b}"), "x,2 y,2");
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

  it("are refused when indenting such lines would make them huge", () => {
    const text = `${" ".repeat(1e4)}a: [${"\nb,".repeat(1e4)}]`;
    assert.throws(() => valueOf(text), { message: /Indent their later lines/, isOverLimit: true });
  });

  it("may have a comment right after a quote or a bracket, as PyYAML allows", () => {
    assert.deepEqual(valueOf('a: "b"#c\nd: [e]#f'), { a: "b", d: ["e"] });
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
    ["a: 1\nb: [hush\nc: 2", /line 3: a quote or a bracket is still open/],
    ["a: 1\nb: 'one\nhush", /line 3: a quote or a bracket is still open/],
    ["a: ]\nb: [[c]\nd: 'hush'", /line 1: this is not valid YAML/],
    ["a: [one,\n---\nhush]", /line 2: a quote or a bracket is still open/],
    ['a: 1\nb: "hush" hush', /line 2: this is not valid YAML/],
    ['a: 1\nb: "\\hush"', /line 2: a backslash/],
    ["a: 1\nb: |hush", /line 2: this is not valid YAML/],
    ["a:\n\tb: hush", /line 2: .*has a tab/],
    ["a: 1\nb: *hush", /line 2: this alias has no anchor/],
    ["a: 1\nb: !hush x", /line 2: this tag is not supported/],
    ["a: 1\nb: {{ hush }}", /line 2: .*Jinja/],
    ["```yaml\na: hush\n```", /line 1: this is not valid YAML.*Markdown/],
    ["a:\u00A0hush\nb: 2", /line 1: this is not valid YAML.*no-break space/],
    ["a:\n  b:\u00A0hush", /line 2: .*\(a no-break space\)/],
    ["a:\n\u00A0 b: hush", /line 2: .*\(a no-break space\)/],
    ["a:\n  -\u00A0hush", /line 2: .*\(a no-break space\)/],
    ['// hush\n{\n  "a": 1\n}', /line 1: this is not valid YAML or JSON/],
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
});
