/** The service floor: the fewest calls that make each object from the same inputs, and a look every 100 ms. */
import { type Api, pollUntil, type ServiceType } from "./api";
import { CONTAINER, type Item, type Kind, SERVER, TEMPLATE } from "./items";

type Maker = (api: Api, item: Item, link: { after: string }) => Promise<string>;
type Made = { id: string };

async function idByName(
  api: Api,
  type: ServiceType,
  path: string,
  name: string,
): Promise<string | undefined> {
  const reply = await api.get<Record<string, { id: string; name: string }[]>>(type, `${path}?name=${name}`);
  return reply[path.replace(/.*\//, "")]?.find((one) => one.name === name)?.id;
}

const MAKERS: Record<Kind, Maker> = {
  async image(api, { name, source }, link) {
    const fields = { name, disk_format: "raw", container_format: "bare", ...link };
    const { id } = await api.call<Made>("POST", "image", "/v2/images", fields);
    const path = `/v2/images/${id}`;
    await api.call("POST", "image", `${path}/import`, { method: { name: "web-download", uri: source.url } });
    await pollUntil("active", async () => (await api.get<{ status: string }>("image", path)).status);
    return id;
  },

  async stack(api, { name }, parameters) {
    const body = { stack_name: name, template: TEMPLATE, parameters };
    const { id } = (await api.call<{ stack: Made }>("POST", "orchestration", "/stacks", body)).stack;
    const show = (query: string) =>
      api.get<{ stack: { stack_status: string } }>("orchestration", `/stacks/${name}/${id}${query}`);
    await pollUntil("CREATE_COMPLETE", async () => (await show("?resolve_outputs=false")).stack.stack_status);
    await show("?resolve_outputs=true");
    return id;
  },

  async server(api, { name }, metadata) {
    const [imageRef, flavorRef, uuid] = await Promise.all([
      idByName(api, "image", "/v2/images", SERVER.image),
      idByName(api, "compute", "/flavors", SERVER.flavor),
      idByName(api, "network", "/v2.0/networks", SERVER.network),
    ]);
    const server = { name, imageRef, flavorRef, networks: [{ uuid }], metadata };
    const { id } = (await api.call<{ server: Made }>("POST", "compute", "/servers", { server })).server;
    const show = () => api.get<{ server: { status: string } }>("compute", `/servers/${id}`);
    await pollUntil("ACTIVE", async () => (await show()).server.status);
    return id;
  },

  async container(api, { name }, labels) {
    const { image, cpu, memoryMiB: memory, network } = CONTAINER;
    const body = { name, image, cpu, memory, nets: [{ network }], labels };
    const { uuid } = await api.call<{ uuid: string }>("POST", "container", "/containers?run=true", body);
    const show = () =>
      api.get<{ status: string; task_state: string | null }>("container", `/containers/${uuid}`);
    await pollUntil("Running", () => show().then(({ status, task_state: task }) => task ?? status));
    return uuid;
  },
};

/** Starts each item as soon as the one that it waits for is ready. */
export async function makeByScript(api: Api, items: Item[]): Promise<void> {
  const ids = new Map<string | undefined, Promise<string>>();
  const make = async (item: Item) =>
    MAKERS[item.kind](api, item, { after: (await ids.get(item.after)) ?? "nothing" });
  for (const item of items) ids.set(item.name, make(item));
  await Promise.all(ids.values());
}
