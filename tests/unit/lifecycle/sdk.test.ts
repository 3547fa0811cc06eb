import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import * as sdk from "../../../sdk";
import { registrationsOf } from "../../support/program";
import { Toy } from "../../support/toy";

describe("the SDK's base class", () => {
  it("names its type and provider as pulumi.dynamic.Resource does", async () => {
    class Reference extends pulumi.dynamic.Resource {
      constructor() {
        super({ create: async () => ({ id: "x" }) }, "a", {}, undefined, "private-cloud", "Toy");
      }
    }
    const [reference] = await registrationsOf(() => new Reference());
    const [ours] = await registrationsOf(() => new Toy("a", {}));
    assert.equal(ours.type, reference.type);
    const code = (registration) => registration.inputs.__provider.value ?? registration.inputs.__provider;
    assert.match(code(reference), /^exports\.handler = /);
    assert.equal(
      code(ours),
      'exports.handler = () => require("node:module").createRequire(process.cwd() + "/")("pulumi-private-cloud/provider").toy;',
    );
  });

  it("protects a resource while import is set, whatever the program says", async () => {
    const [{ protect }] = await registrationsOf(() => new Toy("a", {}, { import: "x", protect: false }));
    assert.equal(protect, true);
  });

  it("leaves it to the provider to say what is required when JavaScript gives no arguments", async () => {
    const classes = Object.values(sdk).filter((one) => one.prototype instanceof sdk.PrivateCloudResource);
    const sent = await registrationsOf(() => classes.map((Resource) => new Resource("a")));
    assert.equal(sent.length, 10);
  });

  it("passes the paths of secrets, through promises and lists", async () => {
    const args = { colour: "red", parts: Promise.resolve([{ name: pulumi.secret("key") }]) };
    const [{ inputs }] = await registrationsOf(() => new Toy("a", args));
    assert.deepEqual(inputs.__meta.secrets, [["parts", 0, "name"]]);
  });
});
