/** libvirt makes a file of every object's name. */
import { z } from "zod";
import { isXmlText } from "./xml";

/** Leaves room, in a file name's 255 bytes, for what libvirt appends. */
const MAX_NAME_BYTES = 240;

export const objectName = z
  .string()
  .min(1)
  .refine(
    (name) => isXmlText(name) && !/[/\p{Cc}]|^\.\.?$/u.test(name),
    "must be a file's name, with no / and no control character.",
  )
  .refine(
    (name) => Buffer.byteLength(name) <= MAX_NAME_BYTES,
    `must be at most ${MAX_NAME_BYTES} bytes long.`,
  );

/** At four bytes a character it still fits a VM's name, whose limit is the lowest. */
export function autoName(logicalName: string, suffix: string): string {
  return `${[...logicalName.replace(/[/\p{C}]/gu, "-")].slice(0, 48).join("")}-${suffix}`;
}
