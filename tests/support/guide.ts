/** Follows a page of the manual as a reader would: saves its files, applies its diffs, and runs its commands. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf } from "./child-process";
import { CHECKOUT, CliStack } from "./cli";

/** The lab reaches no registry. `npm run test:install` installs the package for real. */
const INSTALLING = /^npm install .*$/gm;

export class Guide {
  private constructor(
    readonly stack: CliStack,
    private readonly page: string,
    private readonly inLab: Record<string, string>,
  ) {}

  /** @param inLab What stands in the lab for each host, URL and name of the page, in the order of replacing. */
  static async of(page: string, inLab: Record<string, string> = {}) {
    const stack = await CliStack.empty();
    stack.env.PULUMI_SKIP_CONFIRMATIONS = "true";
    await new Guide(stack, "first-vm.md", {}).follow("Make a project");
    return new Guide(stack, page, inLab);
  }

  /** Goes through the section with this heading, and returns what each block of commands printed. */
  async follow(heading: string, afterCommands?: (index: number) => unknown) {
    const sections = readFileSync(join(CHECKOUT, "docs", this.page), "utf8").split(/^(?=## )/m);
    const section = sections.find((one) => one.replace(/^#+ /, "").startsWith(`${heading}\n`));
    assert.ok(section, `${this.page} has no section "${heading}"`);
    const printed: string[] = [];
    for (const [, language, original] of section.matchAll(/^```(\w+)\n([^]*?)^```/gm)) {
      const text = Object.entries(this.inLab).reduce((all, [a, b]) => all.replaceAll(a, b), original);
      const file = /^(?:\/\/|#) (\S+\.\w+)\n/.exec(text)?.[1];
      if (file) this.stack.write({ [file]: text });
      else if (language === "diff") this.edit(text);
      else if (language === "sh") {
        const { status, output } = await this.run(text.replace(INSTALLING, ""));
        assert.equal(status, 0, `${text}\n${output}`);
        printed.push(output);
        await afterCommands?.(printed.length - 1);
      }
    }
    return printed;
  }

  async run(script: string) {
    const options = { cwd: this.stack.folder, env: { ...process.env, ...this.stack.env } };
    const { status, stdout, stderr } = await outputOf(spawn("sh", ["-ec", script], options), 900);
    return { status, output: stdout + stderr };
  }

  private edit(diff: string) {
    const without = (sign: string) =>
      diff.replace(new RegExp(`^[${sign}].*\n`, "gm"), "").replace(/^./gm, "");
    const program = readFileSync(join(this.stack.folder, "index.ts"), "utf8");
    assert.ok(program.includes(without("+")), `the diff does not apply:\n${diff}`);
    this.stack.write({ "index.ts": program.replace(without("+"), () => without("-")) });
  }
}
