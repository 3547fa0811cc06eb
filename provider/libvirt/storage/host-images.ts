/** Images that are already volumes on the host. They are only ever read. */
import { asInputError } from "../../images";
import { type Format, HEAD_BYTES, identify } from "../../images/format";
import { InputError } from "../../lifecycle/errors";
import type { Path } from "../../lifecycle/paths";
import type { Host } from "../host";
import { diskTypeOf } from "./sources";
import { readVolume } from "./transfer";
import { lookUpVolume, type Volume } from "./volumes";

const PREFIX = "volume:";

export interface HostImage {
  volume: Volume;
  format: Format;
  virtualSizeBytes: number;
}

/** Whether an image's location is `volume:POOL/NAME` or `volume:/PATH`. */
export const isHostImage = (location: string): boolean => location.startsWith(PREFIX);

/** @param reference A path on the host, or `POOL/NAME`. */
async function requireVolume(host: Host, reference: string, field: Path | string): Promise<Volume> {
  const volume = reference.includes("/") ? await lookUpVolume(host, reference) : undefined;
  if (volume) return volume;
  throw new InputError(
    field,
    `${host.location.label} has no volume "${reference}". Give POOL/NAME, or the path of a file in a pool's folder.`,
  );
}

/** Changes nothing, so it suits a preview too. */
export async function findHostImage(host: Host, location: string, field: Path | string): Promise<HostImage> {
  const volume = await requireVolume(host, location.slice(PREFIX.length), field);
  // libvirt cannot read from Ceph, where images are kept raw.
  if (diskTypeOf(volume.path) === "network")
    return {
      volume,
      format: /\.iso$/i.test(volume.name) ? "iso" : "raw",
      virtualSizeBytes: volume.capacityBytes,
    };
  const head = await readVolume(host, volume.ref, HEAD_BYTES);
  const identity = Promise.resolve().then(() => identify(head, volume.fileBytes, volume.path));
  const { format, virtualSizeBytes = volume.capacityBytes } = await asInputError(field, identity);
  return { volume, format, virtualSizeBytes };
}
