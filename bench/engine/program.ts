/** The Pulumi program of every benchmark. It declares what resources.json lists. */
import { readFileSync } from "node:fs";
import type { CustomResource } from "@pulumi/pulumi";
import * as sdk from "pulumi-private-cloud";
import { type Declaration, withIds } from "./declaration";

const classes = sdk as unknown as Record<string, new (name: string, args: object) => CustomResource>;
const declared = new Map<string, CustomResource>();

for (const { className, name, args } of JSON.parse(readFileSync("resources.json", "utf8")) as Declaration[]) {
  const Class = classes[className];
  if (!Class) throw new Error(`The SDK has no ${className}.`);
  const linked = withIds(args, (other) => declared.get(other)?.id);
  declared.set(name, new Class(name, linked));
}
