/** Runs one provider call in a process of its own, so that it can be killed. */
import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { useEngine } from "../../provider/lifecycle/engine";
import { outputOf, WITH_TYPESCRIPT } from "./child-process";
import { providerFor } from "./providers";

export const KILLED = "the provider was killed";

/** @param kill A message at which to die, or a promise of the moment. */
export async function callInProcess(verb: string, args: unknown[], kill: RegExp | Promise<unknown>) {
  const child = spawn(process.execPath, [WITH_TYPESCRIPT, __filename]);
  if (kill instanceof Promise) void kill.then(() => child.kill("SIGKILL"));
  child.stdin.end(JSON.stringify({ verb, args, dieAt: kill instanceof RegExp ? kill.source : undefined }));
  const { stdout: answer, stderr: printed, signal } = await outputOf(child);
  if (signal === "SIGKILL") throw new Error(KILLED);
  const { result, error } = JSON.parse(answer || JSON.stringify({ error: { message: printed } }));
  if (error) throw Object.assign(new Error(), error);
  return result;
}

async function serve() {
  const { verb, args, dieAt } = JSON.parse(await text(process.stdin));
  useEngine(() => ({
    async log(_urn, _severity, message) {
      if (dieAt && new RegExp(dieAt).test(message)) process.kill(process.pid, "SIGKILL");
    },
  }));
  const provider = providerFor(args.at(-1));
  const answer = await provider[verb](...args).then(
    (result) => ({ result }),
    ({ message, id, properties }) => ({ error: { message, id, properties } }),
  );
  process.stdout.write(JSON.stringify(answer), () => process.exit());
}

if (require.main === module) void serve();
