/**
 * The least that Pulumi's engine needs of a Node language host: start the SDK's own runner. The official
 * host comes only with the official download, so the lab uses this beside conda-forge's bare CLI.
 */
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Grpc from "@grpc/grpc-js";
import type * as Service from "@pulumi/pulumi/proto/language_grpc_pb";
import type * as Messages from "@pulumi/pulumi/proto/language_pb";
import type * as Plugins from "@pulumi/pulumi/proto/plugin_pb";

const requireIn = (folder: string) => createRequire(join(folder, "index.js"));

const fromSdk = createRequire(requireIn(process.cwd()).resolve("@pulumi/pulumi"));
const grpc = fromSdk("@grpc/grpc-js") as typeof Grpc;
const { LanguageRuntimeService } = fromSdk("./proto/language_grpc_pb") as typeof Service;
const { GetRequiredPluginsResponse, RunResponse } = fromSdk("./proto/language_pb") as typeof Messages;
const { PluginInfo } = fromSdk("./proto/plugin_pb") as typeof Plugins;

/** The runner's exit status once it has shown the program's error itself. */
const ALREADY_REPORTED = 32;

function runnerCommand(request: Messages.RunRequest, info: Messages.ProgramInfo) {
  const options = info.getOptions()?.toJavaScript() ?? {};
  const flags = {
    monitor: request.getMonitorAddress(),
    engine: process.argv.at(-1),
    organization: request.getOrganization(),
    project: request.getProject(),
    stack: request.getStack(),
    pwd: info.getProgramDirectory(),
    "root-directory": info.getRootDirectory(),
    parallel: request.getParallel(),
  };
  const args = [
    ...(typeof options.nodeargs === "string" ? options.nodeargs.split(/\s+/).filter(Boolean) : []),
    requireIn(info.getProgramDirectory()).resolve("@pulumi/pulumi/cmd/run"),
    ...Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, String(value)]),
    ...(request.getDryrun() ? ["--dry-run"] : []),
    info.getEntryPoint(),
  ];
  const env = {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    PULUMI_NODEJS_TYPESCRIPT: options.typescript === false ? undefined : "true",
    PULUMI_NODEJS_TSCONFIG_PATH: typeof options.tsconfig === "string" ? options.tsconfig : undefined,
  };
  return { args, env };
}

const run: Grpc.handleUnaryCall<Messages.RunRequest, Messages.RunResponse> = ({ request }, answer) => {
  const info = request.getInfo();
  if (!info) return answer(new Error("The engine did not say which program to run."));
  const { args, env } = runnerCommand(request, info);
  const runner = spawn(process.execPath, args, { env, stdio: ["ignore", "inherit", "inherit"] });
  process.on("exit", () => runner.kill());
  runner.on("close", (status, signal) => {
    const response = new RunResponse();
    if (status === ALREADY_REPORTED) response.setBail(true);
    else if (status !== 0) response.setError(`The program ended with ${status ?? signal}.`);
    answer(null, response);
  });
};

function answerWith(Message: new () => unknown): Grpc.handleUnaryCall<unknown, unknown> {
  return (_call, answer) => answer(null, new Message());
}

const server = new grpc.Server();
server.addService(LanguageRuntimeService, {
  run,
  getRequiredPlugins: answerWith(GetRequiredPluginsResponse),
  getPluginInfo: answerWith(PluginInfo),
});
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(String(port));
});

const parent = process.ppid;
setInterval(() => {
  if (process.ppid !== parent) process.exit(1);
}, 500);
