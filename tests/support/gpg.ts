/** Keys and signatures that the real `gpg` makes, in a home of its own. */
import { execFileSync } from "node:child_process";
import { scratchFolder } from "./scratch";

/** Its agent is stopped after the enclosing suite. */
export function useGpg() {
  let home: string;
  before(() => (home = scratchFolder()));
  after(() => execFileSync("gpgconf", ["--homedir", home, "--kill", "gpg-agent"]));
  const gpg = (options: string[], input?: string | Buffer) =>
    execFileSync("gpg", ["--homedir", home, "--batch", "--passphrase=", "--disable-dirmngr", ...options], {
      input,
      stdio: "pipe",
    });
  return {
    gpg,
    home: () => home,
    /** Returns the key's fingerprint. */
    newKey(name: string, algorithm = "ed25519", options: string[] = [], expiry = "never") {
      const status = gpg([
        ...options,
        "--status-fd=1",
        "--quick-generate-key",
        name,
        algorithm,
        "sign",
        expiry,
      ]);
      return /KEY_CREATED \w (\w+)/.exec(status.toString())![1];
    },
    armoredKey: (key: string) => gpg(["--armor", "--export", key]).toString(),
    sign: (text: string | Buffer, key: string, ...options: string[]) =>
      gpg(["--local-user", key, ...options], text),
  };
}
