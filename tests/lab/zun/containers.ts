/** What Zun, Neutron and Cinder hold, for the container tests. */
import { ZunContainer } from "../../../sdk/zun/container";
import { run } from "../../support/child-process";
import { ask, must, type Options, show } from "../../support/openstack";
import { until } from "../../support/wait";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";

export const IMAGE = labSetting("LAB_CONTAINER_IMAGE");

export const small = { image: IMAGE, cpu: 0.1, memoryMiB: 16, networks: [{ network: "private" }] };

export const held = (id: string, options?: Options) => show("container", `/containers/${id}`, options);

/** What Docker holds. */
export async function inspect(id: string) {
  return JSON.parse(await run("docker", "inspect", `zun-${id}`))[0];
}

export const runInside = (id: string, script: string) =>
  run("docker", "exec", `zun-${id}`, "sh", "-c", script);

export const shell = (script: string) => ["sh", "-c", script];

export async function pageAt(address: string, path = "/") {
  return (await fetch(`http://${address}${path}`, { signal: AbortSignal.timeout(30_000) })).text();
}

export async function idsNamed(prefix: string) {
  const { containers } = await must("container", "GET", "/containers");
  return containers.filter(({ name }) => name.startsWith(prefix)).map(({ uuid }) => uuid);
}

export async function portsOf(id: string) {
  return (await must("network", "GET", `/ports?device_id=${id}`)).ports;
}

export async function volumesNamed(prefix: string) {
  const { volumes } = await must("volume", "GET", "/volumes/detail");
  return volumes.filter(({ name }) => name?.startsWith(prefix));
}

export async function settled(id: string, isSo: (container) => unknown) {
  return until(`the container ${id} settles`, async () => {
    const container = await held(id);
    return !container.task_state && isSo(container) && container;
  });
}

export async function removeBehindItsBack(id: string) {
  await ask("container", "DELETE", `/containers/${id}?stop=true`);
  await until("the container has gone", async () => !(await held(id)));
}

/** Call it in a `describe`. What it makes is removed when that ends, containers first. */
export function fixtures() {
  const subjects: Subject[] = [];
  const paths: [string, string][] = [];
  after(async () => {
    await Promise.all(subjects.map((subject) => subject.destroy()));
    for (const [service, path] of paths.reverse()) await ask(service, "DELETE", path);
  });

  async function make(service: string, collection: string, key: string, values = {}) {
    const made = (
      await must(service, "POST", `/${collection}`, { [key]: { name: uniqueName(key), ...values } })
    )[key];
    paths.push([service, `/${collection}/${made.id}`]);
    return made;
  }

  return {
    subject: (name = uniqueName("z")) => subjects[subjects.push(new Subject(ZunContainer, name)) - 1],
    group: () => make("network", "security-groups", "security_group"),
    port: (network) => make("network", "ports", "port", { network_id: network.id }),
    async network(...cidrs: string[]) {
      const network = await make("network", "networks", "network");
      for (const cidr of cidrs) {
        await must("network", "POST", "/subnets", {
          subnet: {
            network_id: network.id,
            cidr,
            ip_version: cidr.includes(":") ? 6 : 4,
            enable_dhcp: false,
          },
        });
      }
      return network;
    },
    async volume() {
      const volume = await make("volume", "volumes", "volume", { size: 1 });
      await until(
        "the volume is made",
        async () => (await show("volume", `/volumes/${volume.id}`)).volume.status === "available",
      );
      return volume;
    },
  };
}
