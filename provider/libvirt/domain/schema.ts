/** What a VM's fields may hold. sdk/libvirt/domain.ts documents them. */
import { isIP } from "node:net";
import { z } from "zod";
import { checksumField, locationField } from "../../images";
import { seedShape } from "../../seed";
import { hostShape } from "../host";
import { xdr } from "../rpc";
import { isXmlText } from "../xml";
import { cpusIn } from "./xml/cpuset";
import { extraXmlProblem } from "./xml/extra";

const isPrintable = (value: string) => isXmlText(value) && !/\p{Cc}/u.test(value);
const text = z.string().min(1).refine(isPrintable, "must not hold a control character.");
const hostPath = text.refine((path) => path.startsWith("/"), "must be an absolute path on the host.");

/** Names become parts of file names, which end at 255 bytes. */
function fileName(mostBytes: number) {
  return text
    .refine((name) => !name.includes("/"), 'must not hold a "/".')
    .refine((name) => Buffer.byteLength(name) <= mostBytes, `must be at most ${mostBytes} bytes long.`);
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

const nic = z.strictObject({
  network: text.optional(),
  bridge: text.optional(),
  mac: z
    .string()
    .regex(/^[\da-f]{2}(:[\da-f]{2}){5}$/i, {
      error: 'must be written like "52:54:00:12:34:56".',
      abort: true,
    })
    .regex(/^.[02468ace]/i, "is a multicast address. Make its first byte even, as in 52:54:00.")
    .optional(),
  model: z
    .string()
    .regex(/^[\w-]+$/, 'must be one of QEMU\'s network cards, such as "virtio" or "e1000".')
    .optional(),
  virtualport: z
    .strictObject({
      type: z.literal("openvswitch"),
      interfaceId: z.string().refine(xdr.isUuid, "must be a UUID.").optional(),
    })
    .optional(),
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

export const schema = z.strictObject({
  ...hostShape,
  ...seedShape,
  name: fileName(200).optional(),
  type: z.enum(["kvm", "qemu"]).optional(),
  arch: text.optional(),
  machine: text.optional(),
  vcpus: z.int().min(1).optional(),
  maxVcpus: z.int().min(1).optional(),
  cpuset: z
    .string()
    .refine((value) => cpusIn(value).length > 0, 'must list the host\'s CPUs, such as "0-3,6" or "0-7,^4".')
    .optional(),
  cpuMode: z.enum(["host-passthrough", "host-model", "maximum", "custom"]).optional(),
  memoryMiB: z.int().min(2).optional(),
  firmware: z.enum(["bios", "efi"]).optional(),
  loader: loader.optional(),
  pool: nameOrPath.optional(),
  disks: z.array(disk).optional(),
  nics: z.array(nic).optional(),
  rng: z.union([z.boolean(), rng]).optional(),
  vnc: z.union([z.boolean(), vnc]).optional(),
  console: z.union([z.boolean(), z.strictObject({ logPath: hostPath.optional() })]).optional(),
  guestAgent: z.boolean().optional(),
  extraXml: z
    .string()
    .superRefine((value, context) => {
      const message = extraXmlProblem(value);
      if (message) context.addIssue({ code: "custom", message });
    })
    .optional(),
  running: z.boolean().optional(),
  autostart: z.boolean().optional(),
  restart: z.enum(["auto", "never"]).optional(),
  shutdownTimeoutSeconds: z.number().min(0).optional(),
  waitFor: z.enum(["running", "address", "ssh"]).optional(),
});

export type Inputs = z.infer<typeof schema>;
export type Input = keyof Inputs;
export type Disk = z.infer<typeof disk>;
export type Nic = z.infer<typeof nic>;

export const DEFAULTS = {
  vcpus: 1,
  memoryMiB: 1024,
  rng: true,
  vnc: false,
  console: true,
  guestAgent: true,
  running: true,
  autostart: true,
} satisfies Inputs;

export const DEFAULT_POOL = "default";
export const DEFAULT_SHUTDOWN_SECONDS = 120;

/** Not `onSeedChange`, which only says what a change to these does. */
export const SEED_INPUTS = [
  "seed",
  "hostname",
  "user",
  "sshKeys",
  "files",
  "saltMinion",
  "cloudInit",
] as const satisfies Input[];
