/** The calls of the Image API v2 that are used here. */
import type { Readable } from "node:stream";
import { type CallOptions, hasStatus, path, type Service, type Session } from "../openstack";

export interface Image {
  id: string;
  name: string | null;
  status: string;
  owner: string | null;
  visibility: string;
  protected: boolean;
  tags: string[];
  created_at: string;
  min_disk: number;
  min_ram: number;
  disk_format: string | null;
  container_format: string | null;
  size: number | null;
  virtual_size?: number | null;
  /** MD5. */
  checksum: string | null;
  os_hash_algo?: string | null;
  os_hash_value?: string | null;
  /** Separated by commas, as is `os_glance_failed_import`. */
  stores?: string;
  os_glance_failed_import?: string;
  os_glance_importing_to_stores?: string;
  /** Present while an import holds the image. */
  os_glance_import_task?: string;
  [property: string]: unknown;
}

export interface Member {
  member_id: string;
  status: string;
}

export interface Task {
  id: string;
  status: string;
  message?: string | null;
  input?: { import_from?: string; image_properties?: Record<string, unknown> } | null;
  result?: { image_id?: string } | null;
}

export type Patch = { op: "add" | "replace"; path: string; value: unknown } | { op: "remove"; path: string };

export interface Upload {
  sizeBytes: number;
  open(): Readable;
}

interface Schema {
  properties?: Record<string, { enum?: (string | null)[] } | undefined>;
}

export interface Store {
  id: string;
  "read-only"?: string | boolean;
}

export class Glance {
  private readonly service: Service;

  constructor(session: Session) {
    this.service = session.service("image");
  }

  /** An administrator can still be shown an image that has been deleted. */
  async image(id: string): Promise<Image | undefined> {
    const image = await this.service.find<Image>(path`/images/${id}`);
    return image?.status === "deleted" || image?.status === "pending_delete" ? undefined : image;
  }

  async existingImage(id: string): Promise<Image> {
    const image = await this.image(id);
    if (!image) throw new Error(`The image ${id} was deleted while Pulumi was working on it.`);
    return image;
  }

  images(query: CallOptions["query"]): Promise<Image[]> {
    return this.service.list<Image>("/images", "images", { query });
  }

  /** Glance lists either the hidden images or the others. */
  async imagesHiddenOrNot(query: CallOptions["query"]): Promise<Image[]> {
    return (await Promise.all([this.images(query), this.images({ ...query, os_hidden: "true" })])).flat();
  }

  create(fields: object): Promise<Image> {
    return this.service.post<Image>("/images", fields);
  }

  patch(id: string, patches: Patch[]): Promise<Image> {
    const headers = { "Content-Type": "application/openstack-images-v2.1-json-patch" };
    return this.service.patch<Image>(path`/images/${id}`, patches, { headers });
  }

  async delete(id: string): Promise<void> {
    await this.service.delete(path`/images/${id}`);
  }

  async act(id: string, action: "deactivate" | "reactivate"): Promise<void> {
    await this.service.post(path`/images/${id}/actions/${action}`, undefined, { repeatable: true });
  }

  /** Only a shared image has any. */
  async members({ id, visibility }: Image): Promise<Member[]> {
    if (visibility !== "shared") return [];
    return (await this.service.get<{ members: Member[] }>(path`/images/${id}/members`)).members;
  }

  async addMember(id: string, member: string): Promise<void> {
    await this.service
      .post(path`/images/${id}/members`, { member }, { repeatable: true })
      .catch((error: unknown) => {
        // It is a member already.
        if (!hasStatus(error, 409)) throw error;
      });
  }

  async acceptMember(id: string, member: string): Promise<void> {
    await this.service.put(path`/images/${id}/members/${member}`, { status: "accepted" });
  }

  async removeMember(id: string, member: string): Promise<void> {
    await this.service.delete(path`/images/${id}/members/${member}`);
  }

  async send(id: string, target: "file" | "stage", upload: Upload, store?: string): Promise<void> {
    const headers = {
      "Content-Type": "application/octet-stream",
      "Content-Length": String(upload.sizeBytes),
      "X-OpenStack-Image-Size": String(upload.sizeBytes),
      ...(store !== undefined && { "X-Image-Meta-Store": store }),
    };
    const options = { headers, upload: () => upload.open(), repeatable: false };
    await this.service.request("PUT", path`/images/${id}/${target}`, options);
  }

  async data(id: string): Promise<Readable> {
    return (await this.service.request<Readable>("GET", path`/images/${id}/file`, { as: "stream" })).body;
  }

  async startImport(
    id: string,
    method: { name: string; uri?: string },
    stores: string[] = [],
    options?: Pick<CallOptions, "repeatable">,
  ): Promise<void> {
    const where = stores.length > 0 && { stores: [...new Set(stores)] };
    await this.service.post(path`/images/${id}/import`, { method, ...where }, options);
  }

  /** Empty where the cloud is too old to tell, or does not let us see. */
  async tasksOf(id: string): Promise<Task[]> {
    return (await this.ifOffered<{ tasks: Task[] }>(path`/images/${id}/tasks`))?.tasks ?? [];
  }

  startTask(input: object): Promise<Task> {
    return this.service.post<Task>("/tasks", { type: "import", input });
  }

  task(id: string): Promise<Task | undefined> {
    return this.service.find<Task>(path`/tasks/${id}`);
  }

  /** Newest first, and without their inputs. */
  async recentTasks(limit: number): Promise<Task[]> {
    const query = { type: "import", limit: String(limit) };
    return (await this.service.get<{ tasks: Task[] }>("/tasks", { query })).tasks;
  }

  async importMethods(): Promise<string[]> {
    const info = await this.ifOffered<{ "import-methods"?: { value?: string[] } }>("/info/import");
    return info?.["import-methods"]?.value ?? [];
  }

  async stores(): Promise<Store[]> {
    return (await this.ifOffered<{ stores: Store[] }>("/info/stores"))?.stores ?? [];
  }

  async formats(): Promise<Record<"disk" | "container", string[] | undefined>> {
    const schema = await this.ifOffered<Schema>("/schemas/image");
    const allowed = (field: string) => schema?.properties?.[field]?.enum?.filter((value) => value !== null);
    return { disk: allowed("disk_format"), container: allowed("container_format") };
  }

  private async ifOffered<T>(target: string): Promise<T | undefined> {
    try {
      return await this.service.get<T>(target);
    } catch (error) {
      if (hasStatus(error, 403, 404, 405, 501)) return undefined;
      throw error;
    }
  }
}
