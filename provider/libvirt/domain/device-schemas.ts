/** What the inputs for NICs and the host's devices may hold. */
import { z } from "zod";
import { staticAddressShape } from "../../seed/static-addresses";
import { xdr } from "../rpc";
import { isXmlText } from "../xml";

const isPrintable = (value: string) => isXmlText(value) && !/\p{Cc}/u.test(value);
export const text = z.string().min(1).refine(isPrintable, "must not hold a control character.");
export const hostPath = text.refine((path) => path.startsWith("/"), "must be an absolute path on the host.");

const vlanId = z.int().min(1).max(4094);

/** tc counts bytes in 32 bits. */
const kilobytes = z.int().min(1).max(4_194_303);
const rate = z
  .strictObject({ averageKBps: kilobytes, peakKBps: kilobytes.optional(), burstKiB: kilobytes.optional() })
  .refine(({ averageKBps, peakKBps }) => !(Number(peakKBps) < averageKBps), {
    path: ["peakKBps"],
    error: "is less than averageKBps. Raise it, or leave it out.",
  });

export const nic = z.strictObject({
  network: text.optional(),
  bridge: text.optional(),
  direct: z
    .strictObject({ device: text, mode: z.enum(["bridge", "vepa", "private", "passthrough"]).optional() })
    .optional(),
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
  vlan: z
    .union([
      vlanId,
      z.literal(false),
      z.strictObject({ trunk: z.array(vlanId).min(1), native: vlanId.optional() }),
    ])
    .optional(),
  bandwidth: z.strictObject({ inbound: rate.optional(), outbound: rate.optional() }).optional(),
  ...staticAddressShape,
});

export const bootOrder = z
  .array(z.enum(["hd", "cdrom", "network"]))
  .min(1, 'must name a kind of device, as in ["hd"]. Leave it out to boot from the disks in their order.');

export const hostDevice = z.strictObject({
  pci: z
    .string()
    .regex(
      /^([\da-f]{4,8}:)?[\da-f]{2}:[01][\da-f]\.[0-7]$/i,
      'must be an address as `lspci -D` prints it, such as "0000:06:00.0".',
    )
    .optional(),
  usb: z
    .string()
    .regex(
      /^([\da-f]{4}:[\da-f]{4}|\d{1,3}\.\d{1,3})$/i,
      'must be an ID as `lsusb` prints it, such as "046d:c52b", or a bus and a device, such as "001.004".',
    )
    .optional(),
});

export const sharedFolder = z.strictObject({
  path: hostPath,
  tag: z.string().regex(/^[\w.-]{1,31}$/, "must be at most 31 letters, digits, _, - and dots."),
  driver: z.enum(["virtiofs", "9p"]).optional(),
  readonly: z.boolean().optional(),
});

export const tpm = z.strictObject({
  model: z.enum(["tpm-crb", "tpm-tis", "tpm-spapr"]).optional(),
  version: z.enum(["2.0", "1.2"]).optional(),
});
