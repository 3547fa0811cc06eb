/** The line back to Pulumi's engine. `pulumi.log` cannot put a message on a resource's row from here. */
import { createRequire } from "node:module";
import type * as EngineService from "@pulumi/pulumi/proto/engine_grpc_pb";
import type * as EngineMessages from "@pulumi/pulumi/proto/engine_pb";

export type Severity = "debug" | "progress" | "info" | "warning";

export interface Engine {
  /** Rejects if the engine does not answer. */
  log(urn: string, severity: Severity, message: string): Promise<void>;
  /** Called whenever no call from the engine is running. */
  idle?(): void;
}

type ClientArguments = ConstructorParameters<typeof EngineService.EngineClient>;

const ANSWER_WITHIN_MS = 60_000;
const GRPC_UNAVAILABLE = 14;

interface ProtobufWriter {
  writeString: (this: ProtobufWriter, field: number, text?: string) => void;
  writeBytes(field: number, bytes: Uint8Array): void;
}

const LONG_TEXT = 65_536;

/** The host's protobuf library makes a list of numbers of each text: 340 MB for 10 MB. As bytes it is sent the same. */
function sendLongTextAsBytes(writer: ProtobufWriter): void {
  const { writeString } = writer;
  writer.writeString = function (field, text) {
    if (text && text.length > LONG_TEXT) this.writeBytes(field, Buffer.from(text));
    else writeString.call(this, field, text);
  };
}

function connectToEngine(): Engine {
  const [, hostScript, ...hostArguments] = process.argv;
  const address = hostArguments.findLast((argument) => /^[^-].*:\d+$/.test(argument));
  if (hostScript === undefined || address === undefined) {
    throw new Error("pulumi-private-cloud/provider runs only inside Pulumi's dynamic provider host.");
  }
  // The host's own copy of the SDK is already loaded, and is found even when this package is linked.
  const fromHost = createRequire(createRequire(__filename).resolve(hostScript));
  const grpc = fromHost("@grpc/grpc-js") as { credentials: { createInsecure(): ClientArguments[1] } };
  const { EngineClient } = fromHost("../../proto/engine_grpc_pb") as typeof EngineService;
  const { LogRequest, LogSeverity } = fromHost("../../proto/engine_pb") as typeof EngineMessages;
  const protobuf = fromHost("google-protobuf") as { BinaryWriter: { prototype: ProtobufWriter } };
  sendLongTextAsBytes(protobuf.BinaryWriter.prototype);
  const client = new EngineClient(address, grpc.credentials.createInsecure(), {
    "grpc.enable_http_proxy": 0,
  });
  const { DEBUG, INFO, WARNING } = LogSeverity;
  const levels = { debug: DEBUG, progress: INFO, info: INFO, warning: WARNING };

  let gone = false;

  return {
    // A killed CLI cannot stop its provider, which would keep its connections to hosts open for ever.
    idle: () => gone && process.exit(1),
    log: (urn, severity, message) =>
      new Promise((resolve, reject) => {
        const request = new LogRequest();
        request.setUrn(urn).setSeverity(levels[severity]).setMessage(message);
        request.setEphemeral(severity === "progress");
        const timer = setTimeout(() => reject(new Error("no answer from the engine")), ANSWER_WITHIN_MS);
        client.log(request, (error) => {
          clearTimeout(timer);
          gone = Number(error?.code) === GRPC_UNAVAILABLE;
          if (error) reject(error);
          else resolve();
        });
      }),
  };
}

let connected: Engine | undefined;
let current = (): Engine => (connected ??= connectToEngine());

export function engine(): Engine {
  return current();
}

/** For running providers outside Pulumi, as tests do. */
export function useEngine(replacement: () => Engine): void {
  current = replacement;
}
