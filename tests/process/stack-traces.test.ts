/** Pulumi's own stack traces are switched off while a resource is constructed. The program's must stay. */
import assert from "node:assert/strict";
import { getMonitor } from "@pulumi/pulumi/runtime/settings";
import { LibvirtVolume } from "../../sdk";
import { registrationsOf } from "../support/program";

describe("constructing a resource", () => {
  const { stackTraceLimit } = Error;

  it("formats no stack trace for each of its properties", async () => {
    const { prepareStackTrace } = Error;
    let withFrames = 0;
    await registrationsOf(() => {
      Error.prepareStackTrace = (_error, frames) => String((withFrames += Math.sign(frames.length)));
      try {
        const properties = Object.keys(new LibvirtVolume("data", { sizeGiB: 1 }));
        assert.ok(withFrames < properties.length, `${withFrames} stack traces`);
      } finally {
        Error.prepareStackTrace = prepareStackTrace;
      }
    });
    assert.equal(Error.stackTraceLimit, stackTraceLimit);
  });

  it("still tells the engine where the program declared it", async () => {
    let files = [];
    await registrationsOf(() => {
      const monitor = getMonitor();
      const register = monitor.registerResource;
      monitor.registerResource = (request, callback) => {
        if (request.getName() === "data") files = request.getStacktrace().toObject().framesList;
        return register(request, callback);
      };
      new LibvirtVolume("data", { sizeGiB: 1 });
    });
    assert.match(JSON.stringify(files), /stack-traces\.test\.ts/);
  });

  it("keeps the stack of an error in the program's transformation", async () => {
    function faultyTransformation() {
      throw new Error("no");
    }
    const program = () =>
      new LibvirtVolume("data", { sizeGiB: 1 }, { transformations: [faultyTransformation] });
    await assert.rejects(registrationsOf(program), ({ stack }) => stack.includes("faultyTransformation"));
    assert.equal(Error.stackTraceLimit, stackTraceLimit);
  });
});
