import { pick } from "../../../provider/lifecycle/fields";
import { isMark, NONCE_LABEL } from "../../../provider/lifecycle/marks";
import { fromResponse, type Session } from "../../../provider/openstack";
import { floatingIpsOn } from "../../../provider/openstack/floating-ip";
import { provider } from "../../../provider/zun";
import { type Container, Zun } from "../../../provider/zun/api";
import { fields, type Inputs, VOLUMES_LABEL } from "../../../provider/zun/fields";
import { attachedTo } from "../../../provider/zun/networks";
import { isStopped } from "../../../provider/zun/status";
import { type Description, type Kind, Secret } from "../kind";
import { floatingIpOf, groupNames, networkEntry } from "./networks";

/** Docker's host name for a container that was given none. */
const SHORT_ID = /^[\da-f]{12}$/;

async function describe(session: Session, container: Container): Promise<Description> {
  const { name, image, host, runtime, imageDriver, hostname, diskGiB, ...read } = fromResponse<
    Partial<Inputs>
  >(fields, container, {});
  const attached = Object.entries(attachedTo(container));
  const networks = attached.map(async ([id, [address]]) =>
    address?.preserve_on_delete ? { port: address.port } : networkEntry(session, id),
  );
  const ports = attached.flatMap(([, addresses]) => addresses.map(({ port }) => ({ id: port })));
  const { floatingIp, unmanaged } = floatingIpOf(await floatingIpsOn(session, ports));
  // This is where containers are given their secrets, under any name.
  const environment = Object.entries(container.environment ?? {}).map(
    ([key, value]) => [key, value && new Secret(value)] as const,
  );
  const inputs = {
    name,
    image,
    imageDriver: imageDriver === "docker" ? undefined : imageDriver,
    ...read,
    entrypoint: container.entrypoint ?? undefined,
    command: container.command ?? undefined,
    environment: Object.fromEntries(environment),
    labels: pick(container.labels ?? {}, (key) => !isMark(key) && key !== VOLUMES_LABEL),
    hostname: SHORT_ID.test(hostname ?? "") ? undefined : hostname,
    diskGiB: diskGiB || undefined,
    runtime: runtime === "runc" ? undefined : runtime,
    networks: await Promise.all(networks),
    securityGroups: await groupNames(session, container.security_groups ?? []),
    floatingIp,
    running: isStopped(container) ? false : undefined,
  };
  if (container.registry_id) unmanaged.push("its registry login");
  return { inputs, unmanaged };
}

export const containers: Kind<Session> = {
  name: "container",
  className: "ZunContainer",
  definition: provider.definition,
  reachedBy: "cloud",
  service: "container",
  async list({ session }) {
    const zun = await Zun.of(session);
    return (await zun.list()).map((container) => ({
      id: container.uuid,
      name: container.name,
      marked: NONCE_LABEL in (container.labels ?? {}),
      // A listing has what Zun last saw. Asked for one container, it looks again.
      describe: async () => describe(session, (await zun.find(container.uuid)) ?? container),
    }));
  },
};
