import { run } from "../lab";
import { interleave, type Workload } from "../workload";

/** In a new process that has `@pulumi/pulumi` already, as the program and the provider's host do. */
export async function millisecondsToImport(...modules: string[]): Promise<number> {
  const script = `
    require("@pulumi/pulumi");
    const started = performance.now();
    for (const name of process.argv.slice(1)) require(name);
    console.log(performance.now() - started);`;
  return Number(await run(process.execPath, ["--eval", script, ...modules]));
}

export const importTime: Workload = async (rounds) => {
  const { ours } = await interleave(rounds, { ours: () => millisecondsToImport("pulumi-private-cloud") });
  return [{ work: "Importing the SDK, after `@pulumi/pulumi`", unit: "ms", ours, target: { atMost: 100 } }];
};
