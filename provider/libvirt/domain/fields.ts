/** One descriptor for each of a VM's inputs and outputs. `LibvirtDomainArgs` documents them. */
import { isIP } from "node:net";
import type { Unwrap } from "@pulumi/pulumi";
import { z } from "zod";
import type { DiskArgs, NicArgs } from "../../../sdk/libvirt/devices";
import type { LibvirtDomainArgs } from "../../../sdk/libvirt/domain";
import { checksumField, locationField, urlCredentials } from "../../images";
import type { Existing } from "../../lifecycle/definition";
import { defineFields, schemaOf } from "../../lifecycle/fields";
import { seedFields, type SeedSettings } from "../../seed";
import { hostFields } from "../host";
import { bootOrder, hostDevice, hostPath, nic, sharedFolder, text, tpm } from "./device-schemas";
import type { ManagedDevices } from "./metadata";
import { bootOrderXml } from "./xml/boot-order";
import { cpuModeXml, cpusetXml, cpusIn, vcpusXml } from "./xml/cpu";
import { extraXmlProblem, parseExtraXml } from "./xml/extra-input";
import { firmwareXml } from "./xml/firmware";
import { hostDevicesXml } from "./xml/host-devices";
import type { XmlMapping } from "./xml/mapping";
import { DEFAULT_MEMORY_MIB, memoryXml } from "./xml/memory";
import { consoleXml, guestAgentXml, rngXml, vncXml } from "./xml/peripherals";
import { machineXml, typeXml } from "./xml/platform";
import { sharedFoldersXml } from "./xml/shared-folders";
import { tpmXml } from "./xml/tpm";

/** Not inferred from `fields`, whose wires take it. */
export type Inputs = Omit<Unwrap<LibvirtDomainArgs>, keyof SeedSettings> & SeedSettings;
export type InputName = keyof Inputs;
export type Disk = Unwrap<DiskArgs>;
export type Nic = Unwrap<NicArgs>;
export type ExistingVm = Existing<Inputs, Outputs>;

const hostAddress = z
  .string()
  .refine(
    (value) => isIP(value) || /^\w[\w.-]*$/.test(value),
    "must be a host's name or IP address, with no port.",
  );

/** Names become parts of file names, which end at 255 bytes. */
function fileName(maxBytes: number) {
  return text
    .refine((name) => !name.includes("/"), 'must not hold a "/".')
    .refine((name) => Buffer.byteLength(name) <= maxBytes, `must be at most ${maxBytes} bytes long.`);
}

const nameOrPath = text.refine(
  (value) => value.startsWith("/") || !value.includes("/"),
  "must be a name, or an absolute path on the host.",
);

const disk = z.strictObject({
  name: fileName(64).optional(),
  image: locationField.optional(),
  checksum: checksumField.optional(),
  sizeGiB: z
    .number()
    .positive()
    .max(2 ** 20)
    .optional(),
  format: z.enum(["qcow2", "raw"]).optional(),
  bus: z.enum(["virtio", "scsi", "sata", "ide", "usb"]).optional(),
  clone: z.enum(["overlay", "full"]).optional(),
  pool: nameOrPath.optional(),
  volume: text.optional(),
});

const loader = z.strictObject({
  path: hostPath.optional(),
  type: z.enum(["pflash", "rom"]).optional(),
  readonly: z.boolean().optional(),
  secure: z.boolean().optional(),
  nvramTemplate: hostPath.optional(),
});

const rng = z.strictObject({
  backend: hostPath.optional(),
  model: z.enum(["random", "builtin"]).optional(),
  rate: z.strictObject({ bytes: z.int().min(1), periodMs: z.int().min(1).optional() }).optional(),
});

const vnc = z.strictObject({
  listen: z.string().refine(isIP, 'must be an address of the host, such as "0.0.0.0".').optional(),
  port: z.int().min(5900).max(65535).optional(),
  password: text
    .refine((value) => Buffer.byteLength(value) <= 8, "must be at most 8 characters long.")
    .optional(),
});

const cpuset = z
  .string()
  .refine((value) => cpusIn(value).length > 0, 'must list the host\'s CPUs, such as "0-3,6" or "0-7,^4".');

const extraXml = z.string().superRefine((value, context) => {
  const message = extraXmlProblem(value);
  if (message) context.addIssue({ code: "custom", message });
});

/** An input with a `wire` needs no other code to be written, read back and restarted for, in this order. */
export const fields = defineFields<LibvirtDomainArgs, Record<InputName, XmlMapping>>()({
  ...hostFields,
  onHostChange: { schema: z.enum(["refuse", "migrate"]).optional(), change: "state" },
  migrationAddress: { schema: hostAddress.optional(), change: "state" },
  name: { schema: fileName(200).optional(), change: "update" },
  type: { schema: z.enum(["kvm", "qemu"]).optional(), change: "update", wire: typeXml },
  arch: { schema: text.optional(), change: "replace" },
  machine: { schema: text.optional(), change: "update", wire: machineXml },
  firmware: { schema: z.enum(["bios", "efi"]).optional(), change: "update", wire: firmwareXml },
  loader: { schema: loader.optional(), change: "update", wire: firmwareXml },
  vcpus: { schema: z.int().min(1).optional(), change: "update", default: 1, wire: vcpusXml },
  maxVcpus: { schema: z.int().min(1).optional(), change: "update", wire: vcpusXml },
  cpuset: { schema: cpuset.optional(), change: "update", meaning: cpusIn, wire: cpusetXml },
  cpuMode: {
    schema: z.enum(["host-passthrough", "host-model", "maximum", "custom"]).optional(),
    change: "update",
    wire: cpuModeXml,
  },
  memoryMiB: {
    schema: z.int().min(2).optional(),
    change: "update",
    default: DEFAULT_MEMORY_MIB,
    wire: memoryXml,
  },
  pool: { schema: nameOrPath.optional(), change: "state" },
  disks: { schema: z.array(disk).optional(), change: "update", secret: urlCredentials },
  onImageChange: { schema: z.enum(["replace", "rebuild"]).optional(), change: "state" },
  nics: { schema: z.array(nic).optional(), change: "update" },
  bootOrder: { schema: bootOrder.optional(), change: "update", wire: bootOrderXml },
  hostDevices: { schema: z.array(hostDevice).optional(), change: "update", wire: hostDevicesXml },
  sharedFolders: { schema: z.array(sharedFolder).optional(), change: "update", wire: sharedFoldersXml },
  tpm: { schema: z.union([z.boolean(), tpm]).optional(), change: "update", wire: tpmXml },
  rng: { schema: z.union([z.boolean(), rng]).optional(), change: "update", default: true, wire: rngXml },
  vnc: {
    schema: z.union([z.boolean(), vnc]).optional(),
    change: "update",
    default: false,
    secret: () => [["password"]],
    wire: vncXml,
  },
  console: {
    schema: z.union([z.boolean(), z.strictObject({ logPath: hostPath.optional() })]).optional(),
    change: "update",
    default: true,
    wire: consoleXml,
  },
  guestAgent: { schema: z.boolean().optional(), change: "update", default: true, wire: guestAgentXml },
  extraXml: { schema: extraXml.optional(), change: "update", meaning: parseExtraXml },
  running: { schema: z.boolean().optional(), change: "update", default: true },
  autostart: { schema: z.boolean().optional(), change: "update", default: true },
  restart: { schema: z.enum(["auto", "never"]).optional(), change: "state" },
  rollout: {
    schema: z.strictObject({ group: text, maxUnavailable: z.int().min(1) }).optional(),
    change: "state",
  },
  restoreSnapshotId: { schema: text.optional(), change: "update" },
  shutdownTimeoutSeconds: { schema: z.number().min(0).optional(), change: "state" },
  waitFor: {
    schema: z.enum(["running", "address", "ssh", "cloud-init"]).optional(),
    change: "update",
    onlyAffectsOutputs: true,
  },
  ...seedFields,
});

export const schema = schemaOf(fields);
export const INPUT_NAMES = Object.keys(fields) as InputName[];

export const shutdownSeconds = (inputs: Inputs): number => inputs.shutdownTimeoutSeconds ?? 120;

/** The outputs that only later operations read, and their names in users' state, which never change. */
export const STORED = {
  managed: "__holdings",
  incomplete: "__building",
  minionKey: "__minionKey",
  rewrittenXml: "__respelled",
  hasUnrecordedSeed: "__seedAhead",
} as const;

export interface Outputs {
  name: string;
  state: string;
  ipAddress?: string;
  addresses: string[];
  macs: string[];
  diskPaths: string[];
  restartPending: boolean;
  minionPublicKey?: string;
  connection?: { host: string; port: number; user?: string; machineId: string };
  [STORED.managed]: ManagedDevices;
  /** The VM has no disks or seed yet. */
  [STORED.incomplete]?: boolean;
  /** The minion's private key, so that a reseed leaves it known to its master. */
  [STORED.minionKey]?: string;
  /** The positions of the elements of `extraXml` that libvirt rewrote as it took them. */
  [STORED.rewrittenXml]?: number[];
  /** The VM has the seed of an update that then failed, and not the one that state's inputs describe. */
  [STORED.hasUnrecordedSeed]?: boolean;
}
