/** One descriptor for each of the seed's inputs. `SeedArgs` documents them. */
import { z } from "zod";
import type { SeedArgs } from "../../sdk/core/seed";
import { defineFields, type InputsOf } from "../lifecycle/fields";
import { cloudInit, file, hostname, ignition, saltMinion, sshKey, user } from "./schema";

const method = z.literal(
  ["cloud-init", "qemu-nbd", "ignition", true, false],
  'must be "cloud-init", "qemu-nbd", "ignition", true (which means "qemu-nbd") or false.',
);

/** What these mean depends on each other and on the VM's name, so `seedChanges` compares them together. */
const partOfSeed = { change: "update", subjectTo: "onSeedChange" } as const;

/** Spread these into a resource's own. */
export const seedFields = defineFields<SeedArgs>()({
  seed: { schema: method.optional(), ...partOfSeed },
  onSeedChange: { schema: z.enum(["reseed", "replace", "ignore"]).optional(), change: "state" },
  hostname: { schema: hostname.optional(), ...partOfSeed },
  user: { schema: user.optional(), ...partOfSeed },
  sshKeys: { schema: z.array(sshKey).optional(), ...partOfSeed },
  files: { schema: z.array(file).optional(), ...partOfSeed },
  saltMinion: { schema: saltMinion.optional(), ...partOfSeed, secret: () => [["privateKey"]] },
  cloudInit: { schema: cloudInit.optional(), ...partOfSeed },
  ignition: { schema: ignition.optional(), ...partOfSeed },
});

export type SeedSettings = InputsOf<typeof seedFields>;
