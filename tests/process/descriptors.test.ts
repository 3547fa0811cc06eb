import assert from "node:assert/strict";
import { join } from "node:path";
import ts from "typescript";
import { CHECKOUT } from "../support/cli";

const PRELUDE = `
  import type { Input } from "@pulumi/pulumi";
  import { z } from "zod";
  import { defineFields } from "./provider/lifecycle/fields";
  interface Args { size?: Input<number>; parts: Input<Input<{ name: Input<string>; note?: Input<string> }>[]> }
  const change = "update" as const;
  const size = { schema: z.int().optional(), change };
  const part = z.strictObject({ name: z.string(), note: z.string().optional() });
  const parts = { schema: z.array(part), change };`.replaceAll("\n", " ");

const MISTAKES = {
  "a missing input": "{ size }",
  "an input that Args lacks": "{ size, parts, extra: size }",
  "a missing nested key": "{ size, parts: { schema: z.array(part.omit({ note: true })), change } }",
  "another type": "{ size: { schema: z.string().optional(), change }, parts }",
  "a required input that is optional": "{ size, parts: { schema: z.array(part).optional(), change } }",
  "a default of another type": `{ size: { ...size, default: "1" }, parts }`,
};

describe("a table of descriptors", () => {
  it("compiles only if it agrees with its Args", () => {
    const tables = { "no mistake": "{ size, parts }", ...MISTAKES };
    const text = [PRELUDE, ...Object.values(tables).map((table) => `defineFields<Args>()(${table});`)].join(
      "\n",
    );
    const path = join(CHECKOUT, "in-memory.ts");
    const options = {
      strict: true,
      skipLibCheck: true,
      types: [],
      module: ts.ModuleKind.Node16,
      target: ts.ScriptTarget.ES2022,
    };
    const host = ts.createCompilerHost(options);
    host.readFile = (file) => (file === path ? text : ts.sys.readFile(file));
    const program = ts.createProgram([path], options, host);
    const file = program.getSourceFile(path)!;
    const lines = program
      .getSemanticDiagnostics(file)
      .map(({ start }) => file.getLineAndCharacterOfPosition(start!).line);
    assert.deepEqual(
      [...new Set(lines)].map((line) => Object.keys(tables)[line - 1]),
      Object.keys(MISTAKES),
    );
  });
});
