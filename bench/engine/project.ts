/** A Pulumi project with one stack, run by the real CLI against the built package. */
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { CHECKOUT, newFolder, run } from "../lab";
import type { Declaration } from "./declaration";
import { type Request, type Span, type Trace, TRACE_FILE } from "./trace";

export interface Run extends Trace {
  seconds: number;
}

type InState = Record<"urn" | "type" | "id", string>;

const SDK = join(CHECKOUT, "dist/sdk/index.js");
const PROVIDERS = join(CHECKOUT, "dist/provider/index.js");

/** For set-up, which is not timed: the engine otherwise rewrites all state at each step. */
const UNSAVED = { PULUMI_EXPERIMENTAL: "true", PULUMI_SKIP_CHECKPOINTS: "true" };

function compile(source: string, outfile: string): void {
  buildSync({
    entryPoints: [join(__dirname, source)],
    outfile,
    bundle: true,
    platform: "node",
    alias: { "pulumi-private-cloud": SDK, "pulumi-private-cloud/provider": PROVIDERS },
    external: [SDK, PROVIDERS],
  });
}

export class Project {
  private readonly folder = newFolder();
  private readonly env = { PULUMI_BACKEND_URL: `file://${newFolder()}` };

  /** @param providers With "idle", this is the engine floor. */
  static async of(providers: "traced" | "idle", resources: Declaration[] = []): Promise<Project> {
    const project = new Project();
    const modules = join(project.folder, "node_modules");
    mkdirSync(modules);
    symlinkSync(join(CHECKOUT, "node_modules/@pulumi"), join(modules, "@pulumi"));
    compile(`${providers}-providers.ts`, join(modules, "pulumi-private-cloud/provider.js"));
    compile("program.ts", join(project.folder, "index.js"));
    project.write("package.json", {});
    project.write("Pulumi.yaml", {
      name: "bench",
      runtime: { name: "nodejs", options: { typescript: false } },
    });
    project.declare(resources);
    await project.pulumi(["stack", "init", "bench"]);
    return project;
  }

  declare(resources: Declaration[]): void {
    this.write("resources.json", resources);
  }

  up(...options: string[]): Promise<Run> {
    return this.timed("up", "--yes", "--skip-preview", ...options);
  }

  destroy(): Promise<Run> {
    return this.timed("destroy", "--yes", "--skip-preview");
  }

  previewUnchanged(): Promise<Run> {
    return this.timed("preview", "--expect-no-changes");
  }

  refreshUnchanged(): Promise<Run> {
    return this.timed("refresh", "--yes", "--skip-preview", "--expect-no-changes");
  }

  async untimed(command: "up" | "destroy"): Promise<void> {
    await this.pulumi([command, "--yes", "--skip-preview", "--parallel=16"], UNSAVED);
  }

  async importStateOf(other: Project): Promise<void> {
    // With a salt of its own, Pulumi would derive two keys from the passphrase.
    copyFileSync(join(other.folder, "Pulumi.bench.yaml"), join(this.folder, "Pulumi.bench.yaml"));
    const file = join(this.folder, "state.json");
    await other.pulumi(["stack", "export", "--file", file]);
    await this.pulumi(["stack", "import", "--file", file]);
  }

  /** The resources in state. */
  async exported(): Promise<InState[]> {
    const stack = await this.pulumi(["stack", "export"]);
    return (JSON.parse(stack) as { deployment: { resources: InState[] } }).deployment.resources;
  }

  private write(file: string, content: object): void {
    writeFileSync(join(this.folder, file), JSON.stringify(content));
  }

  private pulumi(args: string[], env = {}): Promise<string> {
    return run("pulumi", [...args, "--non-interactive"], { cwd: this.folder, env: { ...this.env, ...env } });
  }

  private async timed(...args: string[]): Promise<Run> {
    const traceFile = join(this.folder, TRACE_FILE);
    writeFileSync(traceFile, "");
    const started = performance.now();
    await this.pulumi(args);
    const seconds = (performance.now() - started) / 1000;
    const lines = readFileSync(traceFile, "utf8").split("\n").filter(Boolean);
    const entries = lines.map((line) => JSON.parse(line) as Request | Span);
    return {
      seconds,
      requests: entries.filter((entry) => "method" in entry),
      spans: entries.filter((entry) => "call" in entry),
    };
  }
}
