#!/usr/bin/env node
/** The package's command line. See docs/adopting.md. */
import { Command, CommanderError, Option } from "commander";
import { messageOf } from "../provider/lifecycle/errors";
import { adopt, type AdoptOptions, KINDS } from "./adopt";
import { leftovers, type LeftoversOptions } from "./leftovers";
import { say } from "./terminal";

const EXIT = { failed: 1, badUsage: 2, leftoversFound: 3 };

const program = new Command("pulumi-private-cloud").showHelpAfterError("Run it with --help.").exitOverride();

function command(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .addOption(new Option("--uri <uri>", "a libvirt host, such as qemu+ssh://kvm1/system").conflicts("cloud"))
    .option("--cloud <name>", 'an entry of clouds.yaml, or "envvars" for the OS_* variables')
    .addOption(new Option("--region <name>", "a region of that cloud").conflicts("uri"))
    .option("--json", "print the result as JSON");
}

command("adopt", "Print a TypeScript program that imports what is on a host or in a cloud. It only reads.")
  .addOption(new Option("--kind <kinds...>", "only these kinds").choices(KINDS.map(({ name }) => name)))
  .option("--name <patterns...>", "only these names or ids, where * stands for any text")
  .option("--marked", "also objects that this package made, such as leftovers")
  .option("--out <folder>", "write index.ts there, with Heat's templates as files beside it")
  .option("--stack <name>", "store the secret values in this stack's configuration")
  .addHelpText("after", "\nExit codes: 0 done, 1 failed, 2 bad usage.")
  .action(async (options: AdoptOptions, self: Command) => {
    if (options.uri === undefined && options.cloud === undefined) self.error("error: give --uri or --cloud");
    const side = options.uri === undefined ? "cloud" : "uri";
    const misplaced = KINDS.find(({ name, reachedBy }) => options.kind?.includes(name) && reachedBy !== side);
    if (misplaced) self.error(`error: --kind ${misplaced.name} needs --${misplaced.reachedBy}`);
    await adopt(options);
  });

command("leftovers", "List what interrupted creates left, and how to remove or import each. It only reads.")
  .option("--journal <folder>", "the journal's folder, if a stack sets private-cloud:journalDir")
  .addHelpText("after", "\nExit codes: 0 there are none, 1 failed, 2 bad usage, 3 there are some.")
  .action(async (options: LeftoversOptions) => {
    const { found, unchecked } = await leftovers(options);
    if (unchecked.length > 0) process.exitCode = EXIT.failed;
    else if (found.length > 0) process.exitCode = EXIT.leftoversFound;
  });

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) return void (process.exitCode = error.exitCode && EXIT.badUsage);
  say(`error: ${messageOf(error)}`);
  process.exitCode = EXIT.failed;
});
