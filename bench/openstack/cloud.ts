/** Names a workload's objects, and proves that a contender made them. */
import pLimit from "p-limit";
import { uniqueName } from "../lab";
import { Api, type ServiceType } from "./api";
import type { Item, Kind } from "./items";

type Listed = Record<"id" | "name" | "status" | "stack_name" | "stack_status", string>;

const COLLECTIONS: Record<Kind, { type: ServiceType; path: string; ready: string }> = {
  image: { type: "image", path: "/v2/images", ready: "active" },
  stack: { type: "orchestration", path: "/stacks", ready: "CREATE_COMPLETE" },
  server: { type: "compute", path: "/servers/detail", ready: "ACTIVE" },
  container: { type: "container", path: "/containers", ready: "Running" },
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
    for (const { kind, name } of items) {
      const made = (await this.list(kind, `name=${name}`)).find((one) => nameOf(one) === name);
      const status = made?.stack_status ?? made?.status ?? "missing";
      if (status !== COLLECTIONS[kind].ready) throw new Error(`The ${kind} ${name} is ${status}.`);
    }
  }

  /** Deletes the images, which would fill the disk. The rest is slow to delete, and goes with the lab. */
  async clear(): Promise<void> {
    const limit = pLimit(4);
    const images = (await this.list("image", "limit=1000")).filter((one) =>
      nameOf(one).startsWith(this.prefix),
    );
    await Promise.all(
      images.map(({ id }) => limit(() => this.api.call("DELETE", "image", `/v2/images/${id}`))),
    );
  }

  private async list(kind: Kind, query: string): Promise<Listed[]> {
    const { type, path } = COLLECTIONS[kind];
    return (await this.api.get<Record<string, Listed[]>>(type, `${path}?${query}`))[`${kind}s`] ?? [];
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
