import type { Check } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import {
  changedSince,
  type Listed,
  listNames,
  type Network,
  path,
  requireMicroversion,
  requirePortSecurity,
  type Session,
} from "../openstack";
import { lineEndWarnings } from "../seed/text";
import { type Flavor, type Image, VERSIONS } from "./api";
import type { Inputs } from "./fields";
import { resolveReferences } from "./references";
import { checkZeroDisk } from "./zero-disk";

const GIB = 2 ** 30;

export function requireImageAndFlavor(inputs: Inputs, unknown: ReadonlySet<string> = new Set()): void {
  for (const field of ["image", "flavor"] as const) {
    if (inputs[field] !== undefined || unknown.has(field)) continue;
    throw new InputError(field, `is required to make a server. Set it to the ${field}'s name or id.`);
  }
}

function checkFit(image: Image, flavor: Flavor, bootVolume: Inputs["bootVolume"]): void {
  if (flavor.ram < image.min_ram) {
    throw new InputError(
      "flavor",
      `has ${flavor.ram} MiB of memory. Choose one with the image's ${image.min_ram}.`,
    );
  }
  const needed = Math.max(
    image.min_disk,
    Math.ceil(Math.max(image.size ?? 0, image.virtual_size ?? 0) / GIB),
  );
  if (bootVolume && bootVolume.sizeGiB < needed) {
    throw new InputError("bootVolume.sizeGiB", `is too small for the image. Make it at least ${needed}.`);
  }
  // A flavor with no disk size takes the image's.
  if (!bootVolume && flavor.disk > 0 && flavor.disk < needed) {
    throw new InputError(
      "flavor",
      `has a disk of ${flavor.disk} GiB, and the image needs ${needed}. Choose a larger one, or set bootVolume.`,
    );
  }
}

async function checkFiles(session: Session, files: NonNullable<Inputs["files"]>): Promise<void> {
  type Limits = { limits: { absolute: { maxPersonality?: number; maxPersonalitySize?: number } } };
  const { limits } = await session.service("compute").get<Limits>("/limits");
  const { maxPersonality: count = -1, maxPersonalitySize: encodedBytes = -1 } = limits.absolute;
  if (count >= 0 && files.length > count) {
    throw new InputError("files", `this cloud takes at most ${count}. Write the rest from userData.`);
  }
  // Nova holds the base64 text to the limit, whatever its reference says.
  const bytes = Math.floor(encodedBytes / 4) * 3;
  const index = files.findIndex(({ content }) => bytes >= 0 && Buffer.byteLength(content) > bytes);
  if (index < 0) return;
  throw new InputError(
    ["files", index, "content"],
    `is over this cloud's ${bytes} bytes. Write it from userData.`,
  );
}

async function checkKeyPair(session: Session, name: string): Promise<void> {
  if (await session.service("compute").find(path`/os-keypairs/${name}`)) return;
  throw new InputError("keyName", `this user has no key pair "${name}". See \`openstack keypair list\`.`);
}

async function checkZone(session: Session, zone: string): Promise<void> {
  // An admin may add a host after a colon, with or without a zone.
  const [name] = zone.split(":");
  const nova = session.service("compute");
  const zones = await nova.list<{ zoneName: string }>("/os-availability-zone", "availabilityZoneInfo");
  const names = zones.map(({ zoneName }) => zoneName);
  if (!name || names.includes(name)) return;
  throw new InputError("availabilityZone", `there is no zone "${name}". Use one of: ${names.join(", ")}.`);
}

async function checkVolumeType(session: Session, type: string): Promise<void> {
  const field = "bootVolume.type";
  const { max } = await session.service("compute").microversions();
  requireMicroversion(field, VERSIONS.volumeType, "Nova", max);
  const types = await session.service("volume").list<Listed>("/types", "volume_types");
  if (types.some(({ id, name }) => [id, name].includes(type))) return;
  throw new InputError(
    field,
    `no volume type has the name or id "${type}". Use one of: ${listNames(types)}.`,
  );
}

/** Nova picks the network itself only where there is no choice. */
async function defaultNetworks(session: Session): Promise<Network[]> {
  const list = (query: Record<string, string>) =>
    session.service("network").list<Network>("/networks", "networks", { query });
  const lists = await Promise.all([
    list({ tenant_id: session.projectId, shared: "false" }),
    list({ shared: "true" }),
  ]);
  const usable = lists.flat();
  if (usable.length < 2) return usable;
  throw new InputError(
    "networks",
    `is needed, since this project has several. Choose from: ${listNames(usable)}.`,
  );
}

/** An update sets groups only on the ports that can have them, so one such network is enough. */
async function checkChangedGroups(session: Session, { networks = [] }: Inputs): Promise<void> {
  const made = (await resolveReferences(session, { networks })).networks;
  if (made.every((network) => network.port_security_enabled === false)) requirePortSecurity(made);
}

export const check = {
  /** Only what has changed is asked about: the image of a running server may well have been retired. */
  async withService(context, { known, unknown, olds }) {
    const { session } = context;
    if (!olds) requireImageAndFlavor(known, unknown);
    const inputs = changedSince(olds, known);
    const { files, keyName, availabilityZone, bootVolume } = inputs;
    for (const warning of lineEndWarnings("userData", inputs.userData)) context.warn(warning);
    if (files?.length && known.configDrive === false) {
      throw new InputError("files", "reach the guest only on a config drive. Remove configDrive: false.");
    }
    const [{ image, flavor, networks, hasMultiattach }, chosenByNova] = await Promise.all([
      resolveReferences(session, inputs),
      !olds && !known.networks?.length && !unknown.has("networks") ? defaultNetworks(session) : [],
      olds && inputs.securityGroups?.length && checkChangedGroups(session, known),
      files?.length && checkFiles(session, files),
      keyName && checkKeyPair(session, keyName),
      availabilityZone && checkZone(session, availabilityZone),
      bootVolume?.type && checkVolumeType(session, bootVolume.type),
    ]);
    if (!olds && known.securityGroups?.length) requirePortSecurity([...networks, ...chosenByNova]);
    if (!olds && hasMultiattach && files?.length) {
      throw new InputError(
        "files",
        `Nova dropped files before it gained multiattach volumes (in microversion ${VERSIONS.multiattach}), so it ` +
          "makes no server with both. Write the files from userData.",
      );
    }
    if (image && flavor && !unknown.has("bootVolume")) checkFit(image, flavor, known.bootVolume);
    if (!olds && flavor?.disk === 0 && !known.bootVolume && !unknown.has("bootVolume"))
      await checkZeroDisk(context, flavor, image);
  },
} satisfies Check<Inputs, Session>;
