/** `npm run bench -- [--json] [--rounds N] [WORKLOAD…]`, inside the lab. */
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { importTime } from "./engine/import-time";
import { largeStacks } from "./engine/large-stacks";
import { stateSize } from "./engine/state-size";
import { adopt } from "./libvirt/adopt";
import { farHost } from "./libvirt/far-host";
import { fleet } from "./libvirt/fleet";
import { migration } from "./libvirt/migration";
import { offlineSeed } from "./libvirt/offline-seed";
import { oneVm } from "./libvirt/one-vm";
import { besideOpenTofu } from "./libvirt/opentofu";
import { largeUserData } from "./libvirt/user-data";
import { crowdOfServers, crowdOfStacks } from "./openstack/crowd";
import { fullProject } from "./openstack/full-project";
import { mixed } from "./openstack/mixed";
import { oneResource } from "./openstack/one-resource";
import { noticing } from "./openstack/waiting";
import { markdown, type Result, resultOf } from "./report";
import { intoGlance, overGigabit, toLibvirt } from "./streaming/transfers";
import type { Workload } from "./workload";

const WORKLOADS: Record<string, Workload> = {
  image: oneResource("image"),
  stack: oneResource("stack"),
  server: oneResource("server"),
  container: oneResource("container"),
  noticing,
  mixed,
  vm: oneVm,
  fleet,
  far: farHost,
  opentofu: besideOpenTofu,
  "user-data": largeUserData,
  adopt,
  migration,
  seed: offlineSeed,
  large: largeStacks,
  "stream-1": toLibvirt(1),
  "stream-10": toLibvirt(10),
  "stream-glance": intoGlance,
  gigabit: overGigabit,
  state: stateSize,
  import: importTime,
  // These leave the services with much to do or to list, so they come last.
  "full-project": fullProject,
  crowd: crowdOfStacks,
  "crowd-servers": crowdOfServers,
};

async function main(): Promise<void> {
  const { values, positionals } = parseArgs({
    options: { json: { type: "boolean" }, rounds: { type: "string", default: "3" } },
    allowPositionals: true,
  });
  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number from 1 up.");
  const chosen = (positionals.length > 0 ? positionals : Object.keys(WORKLOADS)).map((name) => {
    const workload = WORKLOADS[name];
    if (!workload) throw new Error(`No workload is called ${name}: ${Object.keys(WORKLOADS).join(", ")}.`);
    return { name, workload };
  });

  const results: Result[] = [];
  for (const { name, workload } of chosen) {
    console.error(`bench: ${name}...`);
    const started = performance.now();
    try {
      results.push(...(await workload(rounds)).map(resultOf));
      console.error(`bench: ${name}: done in ${Math.round((performance.now() - started) / 1000)} s`);
    } catch (error) {
      // The other workloads' minutes are not thrown away.
      console.error(`bench: ${name} failed:`, error);
      process.exitCode = 1;
    }
  }
  const memory = Math.round(totalmem() / 2 ** 30);
  const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${memory} GiB, Node ${process.version}`;
  console.log(values.json ? JSON.stringify({ machine, results }) : `${machine}\n\n${markdown(results)}`);
}

main().catch((error: Error) => {
  console.error(`bench: ${error.message}`);
  process.exitCode = 1;
});
