import { run } from "../lab";
import type { Workload } from "../workload";

const SCRIPT = `
  require("@pulumi/pulumi");
  const started = performance.now();
  require("pulumi-private-cloud");
  console.log(performance.now() - started);`;

export const importTime: Workload = async (rounds) => {
  const ours: number[] = [];
  while (ours.length < rounds) ours.push(Number(await run(process.execPath, ["--eval", SCRIPT])));
  return [{ work: "Importing the SDK, after `@pulumi/pulumi`", unit: "ms", ours, target: { atMost: 100 } }];
};
