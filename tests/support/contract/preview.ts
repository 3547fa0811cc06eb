import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { uniqueName } from "../scratch";
import { unknown } from "../subject";
import type { Args, Suite } from ".";

/** What a preview finds, and that it makes nothing. */
export function previewsTruly({ contract, newSubject, args, live }: Suite) {
  describe("in a preview", () => {
    it("creates nothing", async () => {
      const subject = newSubject();
      assert.equal((await subject.preview(args())).step, "create");
      assert.deepEqual(await live(subject), []);
    });

    it("names the path of a bad input", async () => {
      const { args: bad, path } = contract().badInput;
      await assert.rejects(newSubject().preview(args(bad)), (error: Error) =>
        error.message.includes(`${path}: `),
      );
    });

    it("suggests the nearest name for an unknown key", async () => {
      await assert.rejects(newSubject().preview(args({ naem: "x" })), /naem: .*Did you mean "name"/);
    });

    it("accepts an unknown in place of any value, at any depth", async () => {
      for (const variant of withEachValueUnknown(args(contract().update?.args, { name: uniqueName("c") }))) {
        assert.equal((await newSubject().preview(variant)).step, "create");
      }
    });
  });
}

/** Copies of `value`, in each of which one other part is unknown. */
function withEachValueUnknown(value): Args[] {
  if (typeof value !== "object" || value === null || pulumi.Output.isInstance(value)) return [];
  const replace = (key, part) =>
    Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: part });
  return Object.keys(value).flatMap((key) =>
    [unknown(), ...withEachValueUnknown(value[key])].map((part) => replace(key, part)),
  );
}
