/** A provider process that is killed in the middle of a create: at the first message that matches. */
import { text } from "node:stream/consumers";
import { useEngine } from "../../provider/lifecycle/engine";
import { providerFor } from "./providers";

async function main() {
  const { inputs, at } = JSON.parse(await text(process.stdin));
  useEngine(() => ({
    async log(_urn, _severity, message) {
      if (new RegExp(at).test(message)) process.kill(process.pid, "SIGKILL");
    },
  }));
  await providerFor(inputs).create(inputs);
  throw new Error(`the create ended with no message that matches ${at}`);
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
