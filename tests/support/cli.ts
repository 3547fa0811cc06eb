/** A stack in a project of its own, run by the real `pulumi` against the built package. */
import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { outputOf } from "./child-process";
import { labSetting, scratchFolder, uniqueName } from "./scratch";

export const CHECKOUT = resolve(__dirname, "../..");

/** An `up` may wait for a guest to boot. */
const COMMAND_SECONDS = 540;

export class CliStack {
  readonly folder = scratchFolder();
  name = uniqueName("s");
  /** Added to the environment of every command. */
  env: Record<string, string | undefined> = { PULUMI_BACKEND_URL: `file://${scratchFolder()}` };
  /** All that every command has printed. */
  transcript = "";
  onStart?: (command: ChildProcess) => void;
  private checkedProgram?: string;

  /** A JavaScript project, whose program is `files["index.js"]`. */
  static async of(files: Record<string, string>, { name = uniqueName("s"), env = {} } = {}) {
    const stack = Object.assign(new CliStack(), { name });
    Object.assign(stack.env, env);
    const project = "name: tests\nruntime: { name: nodejs, options: { typescript: false } }\n";
    stack.write({ "Pulumi.yaml": project, "package.json": "{}", ...files });
    return stack.init();
  }

  /** A copy of a folder in examples/. */
  static async example(name: string) {
    const stack = new CliStack();
    cpSync(join(CHECKOUT, "examples", name), stack.folder, { recursive: true });
    return stack.init();
  }

  /** A folder with nothing but the installed packages. */
  static async empty() {
    const stack = new CliStack();
    stack.write({ "package.json": "{}" });
    stack.install();
    return stack;
  }

  write(files: Record<string, string>) {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(join(this.folder, path, ".."), { recursive: true });
      writeFileSync(join(this.folder, path), content);
    }
  }

  start(...args: string[]) {
    const env = { ...process.env, ...this.typeChecking(args[0]), ...this.env, TEST_STACK: this.folder };
    const child = spawn("pulumi", [...args, "--non-interactive", "--color=never"], { cwd: this.folder, env });
    this.onStart?.(child);
    return child;
  }

  async attempt(...args: string[]) {
    const { stdout, stderr, status } = await outputOf(this.start(...args), COMMAND_SECONDS);
    this.transcript += stdout + stderr;
    return { ok: status === 0, stdout, printed: stdout + stderr };
  }

  /** Returns standard output, and fails if the command does. */
  async pulumi(...args: string[]) {
    const { ok, stdout, printed } = await this.attempt(...args);
    assert.ok(ok, `pulumi ${args.join(" ")} failed:\n${printed}`);
    return stdout;
  }

  /** Returns all that was printed, and fails if the command succeeds. */
  async failing(...args: string[]) {
    const { ok, printed } = await this.attempt(...args);
    assert.ok(!ok, `pulumi ${args.join(" ")} succeeded:\n${printed}`);
    return printed;
  }

  preview = (...flags: string[]) => this.pulumi("preview", ...flags);
  up = (...flags: string[]) => this.pulumi("up", "--yes", "--skip-preview", ...flags);
  refresh = (...flags: string[]) => this.pulumi("refresh", "--yes", "--skip-preview", ...flags);
  destroy = (...flags: string[]) => this.pulumi("destroy", "--yes", "--skip-preview", ...flags);
  outputs = async () => JSON.parse(await this.pulumi("stack", "output", "--json", "--show-secrets"));
  exported = () => this.pulumi("stack", "export");

  /** This package's resources in state, by logical name. */
  async resources() {
    const all = JSON.parse(await this.exported()).deployment.resources ?? [];
    const ours = all.filter(({ type }) => type.includes("/private-cloud:"));
    return Object.fromEntries(ours.map((resource) => [resource.urn.split("::").at(-1), resource]));
  }

  /** The ids of the processes that this stack's commands have left running. */
  processes() {
    return readdirSync("/proc").filter((pid) => {
      try {
        return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`TEST_STACK=${this.folder}\0`);
      } catch {
        // It is no process, or has ended.
        return false;
      }
    });
  }

  /** Pulumi checks a program's types at every run, which takes seconds. Once for each text proves as much. */
  private typeChecking(verb: string) {
    const path = join(this.folder, "index.ts");
    if (!["preview", "up"].includes(verb) || !existsSync(path)) return {};
    const program = readFileSync(path, "utf8");
    if (program === this.checkedProgram) return { PULUMI_NODEJS_TRANSPILE_ONLY: "true" };
    this.checkedProgram = program;
    return {};
  }

  private install() {
    labSetting("PULUMI_HOME");
    assert.ok(existsSync(join(CHECKOUT, "dist")), "Run `npm run build` before the CLI tests.");
    const modules = join(this.folder, "node_modules");
    mkdirSync(modules);
    symlinkSync(CHECKOUT, join(modules, "pulumi-private-cloud"));
    for (const name of ["@pulumi", "@types", "typescript"]) {
      symlinkSync(join(CHECKOUT, "node_modules", name), join(modules, name));
    }
    const commands = { "pulumi-private-cloud": "dist/cli/index.js", tsx: "node_modules/.bin/tsx" };
    mkdirSync(join(modules, ".bin"));
    for (const [name, path] of Object.entries(commands)) {
      const script = `#!/bin/sh\nexec node ${join(CHECKOUT, path)} "$@"\n`;
      writeFileSync(join(modules, ".bin", name), script, { mode: 0o755 });
    }
  }

  private async init() {
    this.install();
    // The selected stack is kept in PULUMI_HOME by project folder, so stacks do not disturb each other.
    await this.pulumi("stack", "init", this.name);
    return this;
  }
}
