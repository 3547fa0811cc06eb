import providers from "../../provider";
import { defineProvider } from "../../provider/lifecycle/provider";

/** The provider that these properties name, from source, remembering nothing of an earlier run. */
export function providerFor(properties) {
  const name = /\.(\w+);$/.exec(properties.__provider)![1];
  // The toy brings Pulumi's SDK with it, which would double the start of a process that runs one call.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { definition } = name === "toy" ? require("./toy").toyProvider : providers[name];
  return defineProvider({ ...definition });
}
