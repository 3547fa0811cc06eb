/** Runs a Bootstrap under Pulumi's mocks, in which `run` stands in for the command plugin. */
import * as pulumi from "@pulumi/pulumi";
import { Bootstrap } from "../../sdk/bootstrap";
import { within } from "./wait";
import { revealed } from "./wire";

/** @param run Gets the command's inputs, and returns what it printed. */
export async function runBootstrap(args, run: (inputs) => string | Promise<string> = () => "") {
  let sent;
  let stdout;
  let failure;
  const newResource = async ({ type, inputs }) => {
    if (type !== "command:remote:Command") return { id: undefined, state: {} };
    sent = inputs;
    stdout = await Promise.resolve(run(revealed(inputs))).catch((error) => String((failure = error)));
    return { id: "command", state: { stdout } };
  };
  await pulumi.runtime.setMocks({ newResource, call: () => ({}) }, "tests", "test", false);
  const bootstrap = new Bootstrap("app", args);
  const minionPublicKey = await within(
    "the Bootstrap has its outputs",
    new Promise((resolve) => bootstrap.minionPublicKey.apply(resolve)),
    900,
  );
  if (failure) throw failure;
  return { bootstrap, sent, command: revealed(sent), stdout, minionPublicKey };
}
