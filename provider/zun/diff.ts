/** When a container is replaced, what goes with it, and whether the new one can be made. */
import { isDeepStrictEqual } from "node:util";
import type { Context, Diff, Existing, PlannedChange, InputChanges } from "../lifecycle/definition";
import { InputError } from "../lifecycle/errors";
import { asSet } from "../lifecycle/fields";
import { NONCE_LABEL } from "../lifecycle/marks";
import { isRecord } from "../lifecycle/paths";
import { HttpError, canonicalAddress, requireMicroversion, type Session, type Wire } from "../openstack";
import { requireAddressOutlives } from "../openstack/floating-ip";
import { Zun } from "./api";
import { attachedTo } from "./networks";
import { type References, requireFree, resolveReferences } from "./references";
import { fields, type Inputs, type Outputs, RESTRICTED } from "./fields";
import { plainPath } from "./values";
import { newVolumesIn } from "./volumes";

/** A name and the id that it stood for are the same thing. */
function compareByIds(
  { inputs: olds, outputs }: Existing<Inputs, Outputs>,
  news: Inputs,
  changes: InputChanges<Inputs>,
): void {
  const idOf = (kind: string, reference?: string) => outputs.__ids?.[`${kind} ${reference}`] ?? reference;
  const meanings = {
    securityGroups: ({ securityGroups = [] }: Inputs) =>
      asSet(securityGroups.map((group) => idOf("group", group))),
    mounts: ({ mounts = [] }: Inputs) =>
      asSet(
        mounts.map((mount) => [
          plainPath(mount.mountPath),
          idOf("volume", mount.volumeId),
          mount.volumeSizeGiB,
        ]),
      ),
  };
  for (const field of ["securityGroups", "mounts"] as const) {
    if (changes.get(field) && isDeepStrictEqual(meanings[field](olds), meanings[field](news)))
      changes.set(field, "state");
  }
}

/** A new login changes the entry in place. Another registry may hold another image under the same name. */
function compareRegistries({ inputs: olds }: Existing<Inputs, Outputs>, changes: InputChanges<Inputs>): void {
  const identity = (registry: unknown) => (isRecord(registry) ? [registry.domain] : registry);
  if (
    changes.get("registry") === "update" &&
    !isDeepStrictEqual(identity(olds.registry), identity(changes.given.registry))
  )
    changes.set("registry", "replace");
}

function uniqueValues(
  { networks = [], mounts = [], floatingIp }: Inputs,
  outputs: Partial<Outputs>,
): string[] {
  const named = Object.entries(outputs.__ids ?? {}).filter(([name]) => name.startsWith("volume "));
  const addresses = Object.values(outputs.addresses ?? {}).flat();
  const ports = Object.entries(outputs.__ids ?? {}).filter(([, id]) =>
    addresses.some(({ port }) => port === id),
  );
  const floating = [floatingIp?.address, outputs.floatingIpAddress].filter(
    (address) => address !== undefined,
  );
  return [
    ...floating.map((address) => `floating IP ${address}`),
    ...networks.flatMap(({ port, fixedIp }) =>
      port ? `port ${port}` : fixedIp ? `address ${canonicalAddress(fixedIp)}` : [],
    ),
    ...mounts.flatMap(({ volumeId }) => (volumeId ? `volume ${volumeId}` : [])),
    ...addresses.flatMap(({ addr, port }) => [`address ${canonicalAddress(addr)}`, `port ${port}`]),
    ...Object.values(outputs.volumeIds ?? {}).map((id) => `volume ${id}`),
    ...[...named, ...ports].map(([name]) => name),
  ];
}

function dataLost({ inputs, outputs }: Existing<Inputs, Outputs>): string[] {
  const volumes = newVolumesIn(inputs.mounts).map(({ mountPath, volumeSizeGiB }) => {
    const id = outputs.volumeIds?.[mountPath];
    return `the ${volumeSizeGiB} GiB volume ${id ? `${id} ` : ""}at ${mountPath}`;
  });
  return volumes.length > 0
    ? [`${volumes.join(" and ")} (data outlives a container only in a volume given by volumeId)`]
    : [];
}

async function refuseWhatGoesWithIt(
  zun: Zun,
  { id, inputs, outputs }: Existing<Inputs, Outputs>,
  references: References,
) {
  for (const { field, mountPath, volume } of references.volumes) {
    if (outputs.__volumeNonce && volume.metadata?.[NONCE_LABEL] === outputs.__volumeNonce) {
      throw new InputError(
        field,
        `the volume ${volume.id} was made by volumeSizeGiB, so it would be deleted with the old container. To keep ` +
          `it, run \`openstack volume unset --property ${NONCE_LABEL} ${volume.id}\` first.`,
      );
    }
    const wasSized = newVolumesIn(inputs.mounts).some(
      (mount) => plainPath(mount.mountPath) === plainPath(mountPath),
    );
    if (!outputs.__volumeNonce && wasSized && volume.attachments.some(({ server_id }) => server_id === id)) {
      throw new InputError(
        field,
        `Zun made the volume ${volume.id}, and deletes it with the old container. Mount a copy of it.`,
      );
    }
  }
  const container = references.attachments.some(({ port }) => port) ? await zun.find(id) : undefined;
  const deletedWithIt = container
    ? Object.values(attachedTo(container))
        .flat()
        .filter((one) => !one.preserve_on_delete)
    : [];
  const reused = references.attachments.find(({ port }) =>
    deletedWithIt.some((address) => address.port === port?.id),
  );
  if (!reused) return;
  throw new InputError(
    [...reused.field, "port"],
    "Zun made this port, and deletes it with the old container. Give its address as fixedIp.",
  );
}

const HOW_TO_FORCE = "If you are sure of it, remove the old container first with `pulumi destroy --target`.";

/** Zun can search Glance and Docker Hub, for names with no slash. Only an empty answer counts. */
async function requireImage(zun: Zun, { image, imageDriver }: Inputs): Promise<void> {
  if (image.includes("/")) return;
  const found = await zun.searchImages(image, imageDriver).catch((error: unknown) => {
    if (!(error instanceof HttpError)) throw error;
  });
  if (!Array.isArray(found) || found.length > 0) return;
  throw new InputError(
    "image",
    `Zun does not find ${image}, and the old container would be deleted first. Correct the name. ${HOW_TO_FORCE}`,
  );
}

/** Zun cannot be asked who may set an input, but by default nobody may who cannot see it. */
async function requirePermission(
  zun: Zun,
  { existing, inputs }: PlannedChange<Inputs, Outputs>,
): Promise<void> {
  for (const input of Object.keys(RESTRICTED) as (keyof typeof RESTRICTED)[]) {
    if (!inputs[input] || existing.inputs[input]) continue;
    const container = await zun.find(existing.id);
    if (!container || (fields[input].wire as Wire).name in container) continue;
    throw new InputError(
      input,
      `this cloud seems to let only an administrator set it, and the old container would be deleted first. Leave it out. ${HOW_TO_FORCE}`,
    );
  }
}

async function withService(
  { session }: Context<Session>,
  change: PlannedChange<Inputs, Outputs>,
): Promise<void> {
  const { existing, inputs, changed, replacing, deleteFirst } = change;
  const zun = await Zun.of(session);
  if (!replacing && changed.has("name")) requireMicroversion("name", "1.14", "Zun", zun.version);
  if (!replacing) return;
  const references = await resolveReferences(session, inputs);
  await refuseWhatGoesWithIt(zun, existing, references);
  if (!deleteFirst) return;
  await requireAddressOutlives(session, { noun: "container", id: existing.id }, inputs.floatingIp?.address);
  await requireFree(session, references, existing.id);
  if (changed.has("image") || changed.has("imageDriver")) await requireImage(zun, inputs);
  await requirePermission(zun, change);
}

export const diff: Diff<Inputs, Outputs, Session> = {
  inputs(existing, inputs, changes) {
    compareByIds(existing, inputs, changes);
    compareRegistries(existing, changes);
    if (!existing.outputs.__keptForData || changes.isReplacing()) return;
    changes.warn(
      `This container is broken (${existing.outputs.status}), and only a new one can repair that. It is left so, ` +
        `since that would destroy ${dataLost(existing).join(", ")}. Save the data, then run \`pulumi up --replace\`.`,
    );
  },
  withService,
  uniqueValues,
  dataLost,
};
