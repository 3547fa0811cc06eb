/** `pulumi-private-cloud/bootstrap`: an entry point of its own, so that only its users need @pulumi/command. */
import { createHash } from "node:crypto";
import { remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { Input, Output } from "@pulumi/pulumi";
import { isRecord, valueAt } from "../../provider/lifecycle/paths";
import type { Connection } from "../core/connection";
import { secretPaths } from "../core/meta";
import type { SaltMinionArgs } from "../core/seed";
import { COMMANDS, minionKeyIn, standardInput } from "./script";
import { checked, connectionSchema, loginSchema, workSchema } from "./settings";

/** What a `Bootstrap` takes. */
export interface BootstrapArgs {
  /** The `connection` of a `NovaServer` or a `LibvirtDomain`. Another machine means another run. */
  connection: Input<Connection>;
  /**
   * The account to log in to. Unless it is root, it needs `sudo`, or `doas` without a password.
   * @default the connection's user, else "root"
   */
  user?: Input<string>;
  /**
   * The text of the SSH private key to log in with.
   * @default the keys of the SSH agent
   */
  privateKey?: Input<string>;
  /** The passphrase of `privateKey`. */
  privateKeyPassword?: Input<string>;
  /** The account's password, for SSH and for `sudo` if it asks. */
  password?: Input<string | undefined>;
  /**
   * The public key that the machine must show.
   * @default any key is accepted
   */
  hostKey?: Input<string>;
  /** A script to run as root, after `saltMinion`. Without a `#!` line it runs in `sh -e`. A change runs it again. */
  script?: Input<string>;
  /** Variables for `script`. They need no quoting. A change runs it again. */
  environment?: Input<Record<string, Input<string>>>;
  /** Makes the machine a Salt minion. A key that is not given is made on the machine, and never leaves it. */
  saltMinion?: Input<SaltMinionArgs>;
  /**
   * Whether to wait for cloud-init, where the machine has it, and to stop if it failed.
   * @default true
   */
  waitForCloudInit?: Input<boolean>;
  /**
   * How long to wait for SSH, and then for cloud-init.
   * @default 10
   */
  timeoutMinutes?: Input<number>;
  /** More values whose change means another run. */
  triggers?: Input<unknown[]>;
}

/** The plugin pauses up to five seconds between tries, and takes a number of tries rather than a time. */
const SECONDS_PER_DIAL = 5;

function digestOf(value: unknown): string {
  const inKeyOrder = (_key: string, part: unknown) =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  return createHash("sha256").update(JSON.stringify(value, inKeyOrder)).digest("hex");
}

/**
 * Waits for a machine's SSH and cloud-init, then sets up a Salt minion, runs a script, or both.
 *
 * @example
 * new Bootstrap("app", { connection: server.connection, user: "debian", privateKey, script: "apt-get update" });
 */
export class Bootstrap extends pulumi.ComponentResource {
  /** The minion's public key in PEM, for the master to accept. */
  readonly minionPublicKey: Output<string | undefined>;

  constructor(name: string, args: BootstrapArgs, opts?: pulumi.ComponentResourceOptions) {
    super("private-cloud:index:Bootstrap", name, {}, opts);
    // The three parts are checked apart, so that a preview finds a mistake before the machine exists.
    const { connection, user, privateKey, privateKeyPassword, password, hostKey, triggers, ...rest } =
      args ?? {};
    const machine = checked(this, connectionSchema, { connection }).connection;
    const login = checked(this, loginSchema, { user, privateKey, privateKeyPassword, password, hostKey });
    const work = checked(this, workSchema, rest);

    const command = new remote.Command(
      name,
      {
        connection: pulumi.all([machine, login, work]).apply(([to, as, { timeoutMinutes = 10 }]) => ({
          ...as,
          host: to.host,
          port: to.port,
          user: as.user ?? to.user ?? "root",
          perDialTimeout: SECONDS_PER_DIAL,
          dialErrorLimit: Math.ceil((timeoutMinutes * 60) / SECONDS_PER_DIAL),
        })),
        ...COMMANDS,
        stdin: pulumi.secret(
          pulumi.all([work, login]).apply(async ([what, as]) => {
            const secrets = (await secretPaths(rest)).map((path) => valueAt(what, path));
            return standardInput(what, as.password, secrets);
          }),
        ),
        // A new password or address is no reason to run again, nor is another release's wording of the script.
        triggers: [
          // Read on its own, the id stays known in a preview that does not know the address.
          pulumi.output(connection).machineId?.apply((id) => id ?? machine.host),
          work.apply(({ script, environment, saltMinion }) => digestOf([script, environment, saltMinion])),
          triggers ?? [],
        ],
        addPreviousOutputInEnv: false,
        logging: pulumi
          .output(pulumi.isSecret(work))
          .apply((secret) => (secret ? "none" : "stdoutAndStderr")),
      },
      { parent: this, additionalSecretOutputs: ["stdin", "stdout", "stderr"] },
    );

    this.minionPublicKey = pulumi.unsecret(command.stdout).apply(minionKeyIn);
    this.registerOutputs({ minionPublicKey: this.minionPublicKey });
  }
}
