/** Looks inside a running guest of the lab, through virsh and the guest agent. */
import assert from "node:assert/strict";
import { run } from "./child-process";
import { until } from "./wait";

/** A mocha timeout for a test that boots the full guest, on a machine that is busy with other tests. */
export const BOOT_TIMEOUT_MS = 15 * 60_000;

const BOOT_SECONDS = BOOT_TIMEOUT_MS / 1000 - 60;

export class Guest {
  /** @param domain Its name or UUID. */
  constructor(
    private readonly domain: string,
    private readonly uri = process.env.LIBVIRT_DEFAULT_URI ?? "",
  ) {}

  /** Waits until the agent answers. In the full guest, that is before cloud-init has finished. */
  async waitForAgent() {
    await this.untilBooted("the agent answers", () => this.agent("guest-ping"));
  }

  /**
   * Waits until cloud-init has finished in this boot, and fails if it reports errors.
   * Returns its account, whose `datasource` names the drive that it read.
   */
  async waitForCloudInit(): Promise<{ datasource: string; errors: string[] }> {
    const result = await this.untilBooted("cloud-init ends", async () =>
      JSON.parse(await this.read("/run/cloud-init/result.json")),
    );
    assert.deepEqual(result.v1.errors, [], "cloud-init reported errors");
    return result.v1;
  }

  /** The first MiB of a file. This starts no process in the guest, so it is cheap. */
  async read(path: string) {
    const handle = await this.agent("guest-file-open", { path });
    const data = await this.agent("guest-file-read", { handle, count: 1 << 20 });
    await this.agent("guest-file-close", { handle });
    return Buffer.from(data["buf-b64"], "base64").toString();
  }

  /** Runs a shell script as root, and returns its output less the last line end. It stops at a failure. */
  async run(script: string) {
    const { pid } = await this.agent("guest-exec", {
      path: "/bin/sh",
      arg: ["-ec", script],
      "capture-output": true,
    });
    const status = await until(
      `\`${script}\` ends in ${this.domain}`,
      async () => {
        const answer = await this.agent("guest-exec-status", { pid });
        return answer.exited && answer;
      },
      BOOT_SECONDS,
    );
    const [out, errors] = ["out-data", "err-data"].map((key) =>
      Buffer.from(status[key] ?? "", "base64").toString(),
    );
    assert.equal(status.exitcode, 0, `\`${script}\` failed in ${this.domain}:\n${out}${errors}`);
    return out.replace(/\n$/, "");
  }

  private virsh(...words: string[]) {
    return run("virsh", "--connect", this.uri, ...words);
  }

  private async agent(execute: string, args = {}) {
    const command = JSON.stringify({ execute, arguments: args });
    return JSON.parse(await this.virsh("qemu-agent-command", this.domain, "--timeout=120", command)).return;
  }

  /** Tries again for as long as the guest runs. */
  private untilBooted<T>(what: string, attempt: () => Promise<T>) {
    const check = () =>
      attempt().catch(async (cause) => {
        const state = await this.virsh("domstate", this.domain);
        if (state !== "running") throw new Error(`${this.domain} was ${state} before ${what}.`, { cause });
      });
    return until(`${what} in ${this.domain}`, check, BOOT_SECONDS);
  }
}
