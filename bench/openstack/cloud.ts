/** Names a workload's objects, proves that a contender made them, and deletes them afterwards. */
import pLimit from "p-limit";
import { uniqueName } from "../lab";
import { Api, pollUntil, type ServiceType } from "./api";
import { type Item, type Kind, KINDS } from "./items";

type Listed = Record<"id" | "uuid" | "name" | "status" | "stack_name" | "stack_status", string>;

const COLLECTIONS: Record<
  Kind,
  { type: ServiceType; list: string; ready: string; path(one: Listed): string }
> = {
  image: {
    type: "image",
    list: "/v2/images?limit=1000",
    ready: "active",
    path: ({ id }) => `/v2/images/${id}`,
  },
  stack: {
    type: "orchestration",
    list: "/stacks",
    ready: "CREATE_COMPLETE",
    path: ({ stack_name, id }) => `/stacks/${stack_name}/${id}`,
  },
  server: { type: "compute", list: "/servers/detail", ready: "ACTIVE", path: ({ id }) => `/servers/${id}` },
  container: {
    type: "container",
    list: "/containers",
    ready: "Running",
    path: ({ uuid }) => `/containers/${uuid}?stop=true`,
  },
};

const nameOf = (one: Listed) => one.stack_name ?? one.name ?? "";

export class Cloud {
  private readonly prefix = uniqueName();
  private names = 0;

  constructor(private readonly api: Api) {}

  newName(): string {
    return `${this.prefix}-${++this.names}`;
  }

  /** A contender that returned before its objects were ready would win unfairly. */
  async requireReady(items: Pick<Item, "kind" | "name">[]): Promise<void> {
    for (const kind of new Set(items.map((item) => item.kind))) {
      const all = await this.list(kind);
      const ready = all
        .filter((one) => (one.stack_status ?? one.status) === COLLECTIONS[kind].ready)
        .map(nameOf);
      const missing = items.find((item) => item.kind === kind && !ready.includes(item.name));
      if (missing) throw new Error(`The ${kind} ${missing.name} is not ready.`);
    }
  }

  /** Returns once the services are idle again. */
  async clear(): Promise<void> {
    const limit = pLimit(4);
    const clearKind = async (kind: Kind) => {
      const collection = COLLECTIONS[kind];
      const remove = (one: Listed) => this.api.call("DELETE", collection.type, collection.path(one));
      await Promise.all((await this.list(kind)).map((one) => limit(remove, one)));
      await pollUntil("0 left", async () => `${(await this.list(kind)).length} left`);
    };
    await Promise.all(KINDS.map(clearKind));
  }

  private async list(kind: Kind): Promise<Listed[]> {
    const { type, list } = COLLECTIONS[kind];
    const reply = await this.api.get<Record<string, Listed[]>>(type, list);
    return (reply[`${kind}s`] ?? []).filter((one) => nameOf(one).startsWith(this.prefix));
  }
}

export async function withCloud<T>(work: (cloud: Cloud) => Promise<T>): Promise<T> {
  const cloud = new Cloud(await Api.logIn());
  try {
    return await work(cloud);
  } finally {
    await cloud.clear();
  }
}
