/** How far cloud-init has come in this boot, by its files or else by what it prints on the console. */
import { z } from "zod";
import { LibvirtError } from "../../rpc";
import type { Vm } from "../api";
import type { CloudInitReport } from "../status";
import { readGuestFile } from "./agent";
import { printable } from "./console";

/** /run is empty at each boot, so nothing in it is from the one before. */
const RUN = "/run/cloud-init";
const LOGS = ["/var/log/cloud-init-output.log", "/var/log/cloud-init.log"];
const MAX_ERRORS = 10;

const result = z.object({ v1: z.object({ datasource: z.string().nullish(), errors: z.array(z.string()) }) });

function parseResult(text: string): CloudInitReport {
  const { datasource, errors } = result.parse(JSON.parse(text)).v1;
  return { state: "finished", datasource: datasource ?? undefined, errors: errors.map(printable) };
}

function withoutAgent(error: unknown): undefined {
  if (error instanceof LibvirtError || error instanceof SyntaxError || error instanceof z.ZodError)
    return undefined;
  throw error;
}

/** Nothing if the agent cannot tell. */
export function askAgent(vm: Vm, isKnownToRun: boolean): Promise<CloudInitReport | undefined> {
  const has = async (path: string) => (await readGuestFile(vm, path)) !== undefined;
  async function ask(): Promise<CloudInitReport> {
    const text = await readGuestFile(vm, `${RUN}/result.json`);
    if (text !== undefined) return parseResult(text);
    if (isKnownToRun || (await has(`${RUN}/status.json`))) return { state: "running", errors: [] };
    if (await has(`${RUN}/disabled`)) return { state: "disabled", errors: [] };
    return { state: (await has("/etc/cloud/cloud.cfg")) ? "running" : "absent", errors: [] };
  }
  return ask().catch(withoutAgent);
}

/** The end of cloud-init's log, if the agent can read it. */
export async function readLog(vm: Vm): Promise<{ path: string; lines: string[] } | undefined> {
  for (const path of LOGS) {
    const text = await readGuestFile(vm, path).catch(withoutAgent);
    if (text)
      return {
        path,
        lines: text
          .split(/[\r\n]/)
          .map(printable)
          .filter(Boolean),
      };
  }
  return undefined;
}

const STARTED = /Cloud-init v\. \S+ running|ci-info: /;
const FAILED =
  /\[(WARNING|ERROR)\]: (?<error>Running module .* failed|Failed to run module .*|failed stage .*)/;
/** systemd's line covers a `final_message` of the user's own. */
const FINISHED =
  /Cloud-init v\. \S+ finished at .*Datasource (?<datasource>\w+)|Reached target .*Cloud-init target/;

/** The report after one more line of the console. */
export function afterLine(report: CloudInitReport | undefined, line: string): CloudInitReport | undefined {
  const [error, finished] = [FAILED.exec(line)?.groups?.error, FINISHED.exec(line)];
  if (report?.state === "finished" || !(error || finished || STARTED.test(line))) return report;
  return {
    state: finished ? "finished" : "running",
    datasource: finished?.groups?.datasource,
    errors: [...(report?.errors ?? []), ...(error ? [error] : [])].slice(0, MAX_ERRORS),
  };
}
