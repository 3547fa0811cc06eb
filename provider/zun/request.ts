/** The body that creates a container, for the API version that the cloud has. */
import { isIPv6 } from "node:net";
import { InputError } from "../lifecycle/errors";
import { asText, atLeast } from "../openstack";
import type { Attachment } from "./references";
import { type Inputs, plainPort } from "./schema";
import { joinWords, wordsOf } from "./words";

/** `availabilityZone` and `autoHeal` came in Rocky with no version of their own; 1.20 has both. */
const FIRST_VERSION = {
  availabilityZone: "1.20",
  autoHeal: "1.20",
  healthcheck: "1.22",
  exposedPorts: "1.24",
  tty: "1.36",
  entrypoint: "1.40",
} satisfies Partial<Record<keyof Inputs, string>>;

const isSet = (value: unknown) => value !== undefined && !(Array.isArray(value) && value.length === 0);

export function requireVersion(field: string, needed: string, version: string): void {
  if (atLeast(version, needed)) return;
  throw new InputError(
    field,
    `needs Zun's API ${needed}, and this cloud offers ${version}. Do without it, or have Zun upgraded.`,
  );
}

export function requireSupport(inputs: Partial<Inputs>, version: string): void {
  for (const [field, needed] of Object.entries(FIRST_VERSION)) {
    if (isSet(inputs[field as keyof Inputs])) requireVersion(field, needed, version);
  }
}

export interface Parts {
  labels: Record<string, string>;
  attachments: Attachment[];
  securityGroupIds: string[];
  /** By mount path. */
  volumeIds: Record<string, string>;
}

function netOf({ networkId, port, fixedIp }: Attachment) {
  if (port) return { port: port.id };
  return {
    network: networkId,
    ...(fixedIp && { [isIPv6(fixedIp) ? "v6-fixed-ip" : "v4-fixed-ip"]: fixedIp }),
  };
}

/** It holds only what the program set, since policy forbids members some fields whatever their value. */
export function createRequest(inputs: Inputs, parts: Parts, version: string): Record<string, unknown> {
  const { healthcheck, exposedPorts = [] } = inputs;
  const command = wordsOf(inputs.command ?? []);
  const [policy, retries] = inputs.restartPolicy?.split(":") ?? [];
  const body = {
    name: inputs.name,
    image: inputs.image,
    image_driver: inputs.imageDriver,
    image_pull_policy: inputs.imagePullPolicy,
    command: atLeast(version, "1.20") || command.length === 0 ? command : joinWords(command),
    entrypoint: wordsOf(inputs.entrypoint ?? []),
    cpu: inputs.cpu,
    memory: inputs.memoryMiB,
    environment: inputs.environment && asText(inputs.environment),
    labels: { ...asText(inputs.labels), ...parts.labels },
    workdir: inputs.workdir,
    hostname: inputs.hostname,
    restart_policy: policy && { Name: policy, MaximumRetryCount: retries ?? "0" },
    interactive: inputs.interactive,
    tty: inputs.tty,
    auto_heal: inputs.autoHeal,
    healthcheck: healthcheck && {
      cmd: healthcheck.command,
      interval: healthcheck.intervalSeconds,
      timeout: healthcheck.timeoutSeconds,
      retries: healthcheck.retries,
    },
    availability_zone: inputs.availabilityZone,
    hints: inputs.hints && asText(inputs.hints),
    security_groups: parts.securityGroupIds,
    exposed_ports:
      exposedPorts.length > 0
        ? Object.fromEntries(exposedPorts.map((port) => [plainPort(port), {}]))
        : undefined,
    mounts: Object.entries(parts.volumeIds).map(([destination, source]) => ({ source, destination })),
    nets: parts.attachments.map(netOf),
  };
  return Object.fromEntries(Object.entries(body).filter(([, value]) => isSet(value)));
}
