import { randomBytes } from "node:crypto";
import type { AnyDefinition } from "./definition";

/** A name for an object that the program gives none: its logical name and a random suffix. */
export function generateName(definition: AnyDefinition, urn: string): string {
  const logicalName = urn.split("::").slice(3).join("::");
  const suffix = randomBytes(4).toString("hex").slice(1);
  return definition.autoName?.(logicalName, suffix) ?? `${logicalName}-${suffix}`;
}
