/** Typed calls to Zun. */
import { InputError } from "../lifecycle/errors";
import type { Listing } from "../lifecycle/shared-listing";
import { atLeast, type CallOptions, HttpError, path, type Service, type Session } from "../openstack";

export interface Attached {
  addr: string;
  version: number;
  port: string;
  subnet_id: string;
  /** The port was given, not made by Zun. */
  preserve_on_delete?: boolean;
}

export interface Container {
  uuid: string;
  name: string;
  image: string;
  status: string;
  status_reason?: string | null;
  status_detail?: string | null;
  task_state?: string | null;
  /** By network id. */
  addresses?: Record<string, Attached[]> | null;
  command?: string[] | string | null;
  entrypoint?: string[] | null;
  cpu?: number | null;
  memory?: string | null;
  environment?: Record<string, string> | null;
  labels?: Record<string, string> | null;
  workdir?: string | null;
  hostname?: string | null;
  image_driver?: "docker" | "glance" | null;
  /** Absent for those whom policy does not let see it. */
  image_pull_policy?: string | null;
  restart_policy?: {
    Name?: "no" | "on-failure" | "always" | "unless-stopped";
    MaximumRetryCount?: string | number;
  } | null;
  interactive?: boolean;
  tty?: boolean;
  auto_heal?: boolean;
  healthcheck?: { test?: string; interval?: number; timeout?: number; retries?: number } | null;
  security_groups?: string[] | null;
  registry_id?: string | null;
}

/** A login to an image registry. Zun never gives its password back. */
export interface Registry {
  uuid: string;
  name?: string | null;
}

/** Zun's record of something that it does after it has answered. */
export interface Action {
  action: string;
  request_id: string;
  finish_time?: string | null;
  /** "Error" when it failed. */
  message?: string | null;
}

/** The first that lets a member delete a running container. */
const OLDEST = "1.12";
const NEWEST = "1.40";

export class Zun {
  private constructor(
    private readonly session: Session,
    private readonly service: Service,
    readonly version: string,
  ) {}

  static async of(session: Session): Promise<Zun> {
    const service = session.service("container");
    const { max } = await service.microversions();
    if (!atLeast(max, OLDEST)) {
      throw new InputError("cloud", `its Zun offers API ${max}, and ${OLDEST} (Queens) or later is needed.`);
    }
    const version = atLeast(max, NEWEST) ? NEWEST : max;
    return new Zun(session, service.at(version), version);
  }

  find(id: string): Promise<Container | undefined> {
    return this.service.find(path`/containers/${id}`);
  }

  async get(id: string): Promise<Container> {
    const container = await this.find(id);
    if (!container) throw new Error(`The container ${id} was deleted by someone else.`);
    return container;
  }

  list(name?: string): Promise<Container[]> {
    return this.service.list("/containers", "containers", { query: { name } });
  }

  async newest(limit: number): Promise<Container[]> {
    const query = { limit, sort_key: "id", sort_dir: "desc" };
    return (await this.service.get<{ containers: Container[] }>("/containers", { query })).containers;
  }

  /** A listing shows Zun's own record, which is up to date only while Zun is at work on the container. */
  whileBusy({ uuid, status }: Container): Listing | undefined {
    if (status !== "Creating" && status !== "Deleting") return undefined;
    const list = () => this.service.list<Container>("/containers", "containers", { query: { status } });
    return this.session.listing(`containers ${status}`, uuid, async () =>
      (await list()).map((one) => one.uuid),
    );
  }

  create(body: object, run: boolean): Promise<Container> {
    return this.service.post("/containers", body, { query: { run } });
  }

  async change(id: string, values: object): Promise<void> {
    await this.service.patch(path`/containers/${id}`, values, { repeatable: true });
  }

  async delete(id: string, how: "stop" | "force"): Promise<void> {
    await this.service.delete(path`/containers/${id}`, { query: { [how]: true } });
  }

  async begin(id: string, action: string, query?: CallOptions["query"]): Promise<void> {
    await this.service.post(path`/containers/${id}/${action}`, undefined, { query });
  }

  actions(id: string): Promise<Action[]> {
    return this.service.list(path`/containers/${id}/container_actions`, "containerActions");
  }

  /** `undefined` for a container that never got as far as running, for which Zun answers with an error. */
  async log(id: string, lines: number): Promise<string | undefined> {
    try {
      const log = await this.service.get(path`/containers/${id}/logs`, { query: { tail: lines } });
      return typeof log === "string" ? log : undefined;
    } catch (error) {
      if (error instanceof HttpError) return undefined;
      throw error;
    }
  }

  async registries(name?: string): Promise<Registry[]> {
    if (!atLeast(this.version, "1.30")) return [];
    return this.service.list("/registries", "registries", { query: { name } });
  }

  async addRegistry(registry: object): Promise<Registry> {
    return (await this.service.post<{ registry: Registry }>("/registries", { registry })).registry;
  }

  async changeRegistry(id: string, registry: object): Promise<void> {
    await this.service.patch(path`/registries/${id}`, { registry }, { repeatable: true });
  }

  async deleteRegistry(id: string): Promise<void> {
    await this.service.delete(path`/registries/${id}`);
  }

  searchImages(image: string, driver: string | undefined): Promise<unknown> {
    const query = { image_driver: driver, exact_match: true };
    return this.service.get(path`/images/${image}/search`, { query });
  }
}
