/** Chooses an image's formats from what the program declares and what the bytes show. */
import { type Format, redactUrl, type Source } from "../../images";
import { FORMATS } from "../../images/format";
import { InputError } from "../../lifecycle/errors";
import type { InputsWithLocation } from "../fields";

export interface Formats {
  disk: string;
  container: string;
}

const AMAZON = new Set(["aki", "ari", "ami"]);
/** Containers that wrap the disk, so that the first bytes are not the disk's. */
const WRAPPERS = new Set(["ova", "docker", "compressed"]);

function containerOf({ containerFormat, diskFormat = "" }: InputsWithLocation): string {
  return containerFormat ?? (AMAZON.has(diskFormat) ? diskFormat : "bare");
}

export function sourceOf(inputs: InputsWithLocation): Source {
  const container = containerOf(inputs);
  const verbatim = WRAPPERS.has(container) || container === "aki" || container === "ari";
  return { location: inputs.location, checksum: inputs.checksum, verbatim };
}

function fits(declared: string, found: Format): boolean {
  if (declared === found) return true;
  // A hybrid ISO is also a disk.
  if (found === "iso") return declared === "raw";
  // A fixed VHD has only a footer, and formats that we do not know may have no header either.
  return found === "raw" && (declared === "vhd" || !FORMATS.some((known) => known === declared));
}

/** @param found Nothing where the bytes have not been seen. */
export function chooseFormats(inputs: InputsWithLocation, found: Format | undefined): Formats {
  const container = containerOf(inputs);
  for (const field of ["diskFormat", "importFromFormat"] as const) {
    const declared = inputs[field];
    if (declared === undefined || found === undefined || WRAPPERS.has(container) || fits(declared, found))
      continue;
    const fact = found === "raw" ? `has no ${declared} header` : `is ${found}`;
    throw new InputError(
      field,
      `is ${declared}, but ${redactUrl(inputs.location)} ${fact}. Nothing is converted: say "${found}", or ` +
        "leave it out.",
    );
  }
  return { disk: inputs.diskFormat ?? inputs.importFromFormat ?? found ?? "raw", container };
}
