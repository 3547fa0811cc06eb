import providers from "../../provider";
import { defineProvider } from "../../provider/lifecycle/provider";
import { toyProvider } from "./toy";

/** The provider that these properties name, from source, remembering nothing of an earlier run. */
export function providerFor(properties) {
  const name = /\.(\w+);$/.exec(properties.__provider)![1];
  return defineProvider({ ...(name === "toy" ? toyProvider : providers[name]).definition });
}
