import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import { UNKNOWN } from "../../../provider/lifecycle/paths";
import { problemsWith } from "../../../provider/lifecycle/problems";
import { unknown } from "../../support/subject";
import { freshToy } from "./fresh-toy";

describe("the problems with an input", () => {
  const schema = z.strictObject({
    image: z.string().min(1),
    memoryMiB: z.int().min(64).optional(),
    bus: z.enum(["virtio", "scsi"]).optional(),
    rng: z.union([z.literal(false), z.strictObject({ rate: z.strictObject({ bytes: z.int() }) })]).optional(),
    disks: z.array(z.strictObject({ sizeGiB: z.number() })).optional(),
  });
  const cases: [object, string[]][] = [
    [{ image: undefined }, ["image: is required. Set it to text."]],
    [{ image: "" }, ["image: must not be empty."]],
    [{ memoryMiB: "1024" }, ["memoryMiB: must be a number, not text."]],
    [{ memoryMiB: 4 }, ["memoryMiB: must be at least 64."]],
    [{ bus: "sata" }, ['bus: must be "virtio" or "scsi".']],
    [{ memory: 1 }, ['memory: is not a known input. Did you mean "memoryMiB"?']],
    [{ zzzzzzzz: 1 }, ["zzzzzzzz: is not a known input. Use one of: image, memoryMiB, bus, rng, disks."]],
    [{ rng: 3 }, ["rng: must be false, or an object."]],
    [{ rng: { rate: { bytes: 1.5 } } }, ["rng.rate.bytes: must be a whole number."]],
    [
      { disks: [{ sizeGiB: 1, size_gib: 1 }] },
      ['disks[0].size_gib: is not a known input. Did you mean "sizeGiB"?'],
    ],
    [{ rng: { rate: { bytes: UNKNOWN } }, disks: [UNKNOWN], bus: UNKNOWN }, []],
    [
      { disks: [{ sizeGiB: UNKNOWN }, { sizeGiB: true }] },
      ["disks[1].sizeGiB: must be a number, not true or false."],
    ],
  ];
  for (const [inputs, expected] of cases) {
    it(`in ${JSON.stringify(inputs).replaceAll(UNKNOWN, "?")} are ${expected.join(" ") || "none"}`, () => {
      assert.deepEqual(problemsWith(schema, { image: "x", ...inputs }), expected);
    });
  }
});

describe("a check", () => {
  it("asks the service about the inputs that are known", async () => {
    const { toy } = freshToy();
    await assert.rejects(toy.preview({ colour: "unheard-of", size: unknown() }), /colour: there is no/);
  });

  it("does not ask about what a dependency has yet to create", async () => {
    const { toy } = freshToy();
    const dependsOn = pulumi.output(unknown<pulumi.Resource[]>());
    assert.equal((await toy.preview({ colour: "unheard-of" }, { dependsOn })).step, "create");
  });

  it("calls no service for an unchanged resource", async () => {
    const { toy } = freshToy();
    await toy.up({ colour: "red" });
    delete process.env.TOY_SHELF;
    assert.equal((await toy.preview({ colour: "red" })).step, "same");
  });

  it("refuses a timeout that is not a duration", async () => {
    await assert.rejects(freshToy().toy.preview({}, { customTimeouts: { create: "5 minutes" } }), /"1h30m"/);
  });
});
