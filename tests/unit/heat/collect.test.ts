import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { collect } from "../../../sdk/heat/collect";
import { locate } from "../../../sdk/heat/file-urls";
import { HEADER, SCRIPT, TREE, treeArgs, writeTree } from "../../support/heat-tree";

const nesting = (type: string) => `${HEADER}resources:\n  it: {type: ${type}}\n`;
const reading = (file: string) => `${HEADER}outputs:\n  it: {value: {get_file: ${file}}}\n`;
const from = (files, more = {}) => collect({ templateFile: join(writeTree(files), "app.yaml"), ...more });
const names = ({ files }: { files?: object }) => Object.keys(files ?? {}).sort();

describe("collecting a template's files", () => {
  it("names each relative to its tree, wherever the checkout is", async () => {
    const here = await collect(treeArgs(writeTree(TREE)));
    assert.deepEqual(names(here), [
      "../scripts/set up.sh",
      "2/lib/member.yaml",
      "blob.bin",
      "lib/member.yaml",
      "lib/note.txt",
    ]);
    assert.equal(here.files!["../scripts/set up.sh"], SCRIPT);
    assert.deepEqual(await collect(treeArgs(relative(".", writeTree(TREE)))), here);
  });

  it("gives the same for text, JSON and an object", async () => {
    const object = { heat_template_version: "2021-04-16", description: "x" };
    for (const template of [
      `\uFEFF${HEADER}description: x\r\n`,
      JSON.stringify(object, null, "\t"),
      object,
    ]) {
      assert.equal((await collect({ template })).template, JSON.stringify(object));
    }
  });

  it("keeps the order of keys, and each number as it was meant", async () => {
    const { template } = await collect({
      template: `${HEADER}a: {9: 1.0, 1: 12345678901234567890, on: 0644}`,
    });
    assert.match(template!, /"a":\{"9":1\.0,"1":12345678901234567890,"true":420\}/);
  });

  it("follows scaling groups, chains, and a template that get_file reads", async () => {
    const collected = await from({
      "app.yaml": `${HEADER}resources:
        a: {type: OS::Heat::AutoScalingGroup, properties: {resource: {type: a.template}}}
        b: {type: OS::Heat::ResourceChain, properties: {resources: [b.yaml, OS::Heat::None]}}
        c: {type: OS::Heat::Stack, properties: {template: {get_file: sub/c.yaml}}}
        d: {type: OS::Heat::Stack, properties: {template: {get_file: d.yaml}}}`,
      "a.template": HEADER,
      "b.yaml": HEADER,
      "sub/c.yaml": reading("my%20file"),
      "sub/my file": "",
      "d.yaml": `# verbatim\n${HEADER}`,
    });
    assert.deepEqual(names(collected), ["a.template", "b.yaml", "d.yaml", "sub/c.yaml", "sub/my file"]);
    assert.match(collected.files!["sub/c.yaml"], /"get_file":"sub\/my file"/);
    assert.equal(collected.files!["d.yaml"], `# verbatim\n${HEADER}`);
  });

  it("follows the references of a template whose brackets continue at the margin", async () => {
    const tree = { "app.yaml": reading("a.yaml"), "a.yaml": `${HEADER}all: [\n{get_file: note}]`, note: "" };
    assert.deepEqual(names(await from(tree)), ["a.yaml", "note"]);
  });

  it("refuses a template that get_file reads if its own references cannot be followed", () =>
    assert.rejects(
      from({
        "app.yaml": reading("a.yaml"),
        "a.yaml": `${HEADER}all:\n${" ".repeat(1e4)}- [${"\nb,".repeat(1e4)}]`,
      }),
      /a\.yaml has too many values/,
    ));

  it("takes the program's files in place of those on disk", async () => {
    const tree = { "app.yaml": nesting("lib/a.yaml"), "lib/a.yaml": reading("note"), "lib/note": "disk" };
    for (const name of ["lib/note", "note"]) {
      const { files } = await from(tree, { files: { [name]: "given" } });
      assert.equal(files![JSON.parse(files!["lib/a.yaml"]).outputs.it.value.get_file], "given");
    }
  });

  it("names the file and the line that asked for a missing file", async () => {
    await assert.rejects(
      from({ "app.yaml": nesting("lib/a.yaml"), "lib/a.yaml": reading("gone.sh") }),
      /^Error: templateFile: \S+lib\/a\.yaml, line 3 asks for a file, but \S+lib\/gone\.sh does not exist\. Correct the path\.$/,
    );
  });

  it("suggests the file that a misspelt name may mean", () =>
    assert.rejects(from({ "app.yml": HEADER }), /app\.yaml does not exist\. Did you mean app\.yml\?$/));

  it("ends at a cycle, even one through a link", async () => {
    const cycle = { "app.yaml": nesting("a.yaml"), "a.yaml": nesting("app.yaml") };
    assert.deepEqual(names(await from(cycle)), ["a.yaml", "app.yaml"]);
    const folder = writeTree({ "app.yaml": nesting("loop/app.yaml") });
    symlinkSync(".", join(folder, "loop"));
    await assert.rejects(collect({ templateFile: join(folder, "app.yaml") }), /over the limit of 32 deep/);
  });

  it("stops when the files are too large in all", async () => {
    const big = Object.fromEntries([..."abcde"].map((name) => [name, Buffer.alloc(4_000_000, "x")]));
    const template = `${HEADER}all: [${Object.keys(big).map((name) => `{get_file: ${name}}`)}]`;
    await assert.rejects(from({ "app.yaml": template, ...big }), /over the limit of 16 MiB/);
  });

  it("lets no template from a server read a local file", () => {
    const server = new URL("https://templates.example/app.yaml");
    assert.throws(() => locate("file:///etc/hostname", server), /may not ask for a local file/);
    assert.equal(locate("/etc/hostname", server).host, server.host);
  });

  for (const [sources, problem] of [
    [{ template: "app.yaml" }, /template: .*Give it as templateFile/],
    [{ template: HEADER, templateFile: "x" }, /template: cannot be given together/],
    [{ template: "resources: {}" }, /template: .*no heat_template_version/],
    [{ template: 7 }, /template: must be text or an object/],
    [
      { template: `${HEADER}{% for x in y %}\na: 1\n{% endfor %}` },
      /line 2: this is not valid YAML.*render any Jinja/,
    ],
    [{ templateFile: "ftp://host/x.yaml" }, /templateFile: ftp: URLs cannot be read/],
    [{ environmentFiles: "env.yaml" }, /environmentFiles: must be a list/],
    [{ environment: "parameters: {}\nparams: {}" }, /environment: the text, line 2: .*no section "params"/],
    [{ environment: { parameters: [] } }, /environment: .*parameters must be a map/],
    [{ files: { a: "x\ncaf\uFFFD" } }, /files\["a"\]: line 2 has bytes that are not UTF-8/],
    [{ files: { a: 1 } }, /files\["a"\]: must be text/],
  ] as const) {
    it(`refuses ${JSON.stringify(sources)}`, () => assert.rejects(collect(sources), problem));
  }
});

describe("collecting environments", () => {
  const template = `${HEADER}parameters: {a: {type: string}, b: {type: comma_delimited_list}}`;
  async function merge(texts: string[], more = {}, others = {}) {
    const folder = writeTree({ ...texts, ...others });
    const environmentFiles = texts.map((_, index) => join(folder, String(index)));
    const collected = await collect({ template, environmentFiles, ...more });
    return { ...collected, environment: JSON.parse(collected.environment!) };
  }

  it("lets later ones win, the program's own last, and passes over what is empty", async () => {
    const texts = [
      "parameters: {a: one, b: one}",
      "",
      "parameters:\nresource_registry:",
      "parameters: {a: two, b: }",
    ];
    assert.deepEqual((await merge(texts)).environment, { parameters: { a: "two", b: "one" } });
    const own = await merge(texts, { environment: { parameters: { a: "own" } } });
    assert.equal(own.environment.parameters.a, "own");
  });

  it("merges a list by its strategy, whether it is written as text or not", async () => {
    const first = "parameter_merge_strategies: {b: merge}\nparameters: {b: 'x,y'}";
    assert.deepEqual((await merge([first, "parameters: {b: [z]}"])).environment.parameters.b, [
      "x",
      "y",
      "z",
    ]);
    const conflicting = "parameter_merge_strategies: {b: overwrite}\nparameters: {b: [z]}";
    await assert.rejects(merge([first, conflicting]), /line 2: .*another merge strategy/);
  });

  it("warns of a later file's parameter that the template lacks", async () => {
    const { environment, warnings } = await merge(["parameters: {a: x}", "parameters: {c: x}"]);
    assert.deepEqual(environment.parameters, { a: "x" });
    assert.match(warnings.join(), /line 1: the template has no parameter "c"/);
  });

  it("follows base_url and the entries for single resources, and leaves types and hooks", async () => {
    const registry = `resource_registry:
      base_url: lib
      A::A: a.yaml
      B::*: OS::Heat::*
      resources: {db: {hooks: pre-create, inner: {C::C: a.yaml}}}`;
    const { environment, files } = await merge([registry], {}, { "lib/a.yaml": HEADER });
    assert.deepEqual(environment.resource_registry, {
      "A::A": "lib/a.yaml",
      "B::*": "OS::Heat::*",
      resources: { db: { hooks: "pre-create", inner: { "C::C": "lib/a.yaml" } } },
    });
    assert.deepEqual(names({ files }), ["lib/a.yaml"]);
  });
});
