/** Heat's calls. */
import { randomUUID } from "node:crypto";
import type { Listing } from "../lifecycle/shared-listing";
import {
  type CallOptions,
  hasStatus,
  isUuid,
  onlyMatch,
  path,
  type Service,
  type Session,
} from "../openstack";
import type { Json } from "./content/json";

export interface StackSummary {
  id: string;
  stack_name: string;
  stack_status: string;
  stack_status_reason?: string | null;
  tags?: string[] | null;
  /** Only an administrator is told, and is shown every project's stacks. */
  project?: string;
}

export interface Stack extends StackSummary {
  deletion_time?: string | null;
  disable_rollback: boolean;
  parameters: Record<string, string>;
  outputs?: { output_key: string; output_value?: unknown; output_error?: string }[];
}

export interface StackEvent {
  id: string;
  resource_name: string;
  physical_resource_id: string | null;
  resource_status: string;
  resource_status_reason?: string | null;
}

export interface Resource {
  resource_name: string;
  resource_type: string;
  physical_resource_id?: string | null;
  resource_status: string;
  resource_status_reason?: string | null;
  links: { rel: string; href: string }[];
}

export interface PreviewedResource {
  resource_name: string;
  resource_type: string;
  stack_name: string;
  parent_resource?: string;
  /** Only in the preview of a create. */
  properties?: Json;
}

export type ResourceChanges = Record<"replaced" | "deleted", PreviewedResource[]>;

/** A stack's content as Heat stores it. Its parameters are inside the environment. */
export interface StoredContent {
  template: Json;
  environment: Json;
  files: Record<string, string>;
}

/** The content in a request. The descriptors add the other keys. */
export interface StackBody {
  template?: string | Json;
  environment?: string | Json;
  files?: Record<string, string>;
  parameters?: Json;
  clear_parameters?: string[];
  converge?: boolean;
}

/** PUT resets what the body leaves out, and PATCH keeps it. */
export interface UpdateRequest {
  method: "PUT" | "PATCH";
  body: StackBody;
}

export interface Snapshot {
  id: string;
  name: string | null;
  /** Only Heat 26 and later tell a deletion from a creation. */
  action?: string | null;
  status: string;
  status_reason?: string | null;
  data?: StoredContent | null;
}

const heatOf = (session: Session): Service => session.service("orchestration");

export async function listStacks(session: Session, filter: Record<string, string>): Promise<StackSummary[]> {
  const query = { ...filter, show_hidden: true };
  const stacks = await heatOf(session).list<StackSummary>("/stacks", "stacks", { query });
  return stacks.filter(({ project }) => project === undefined || project === session.projectId);
}

/** By listing, since Heat's own look-up redirects to a URL that may be wrong behind a proxy. */
export async function findStack(session: Session, reference: string, field: string) {
  const [byId] = isUuid(reference) ? await listStacks(session, { id: reference }) : [];
  const stack = byId ?? onlyMatch(await listStacks(session, { name: reference }), "stack", reference, field);
  return stack && new StackApi(session, stack.stack_name, stack.id);
}

export async function createStack(session: Session, body: StackBody): Promise<string> {
  return (await heatOf(session).post<{ stack: { id: string } }>("/stacks", body)).stack.id;
}

export async function validateTemplate(session: Session, body: StackBody): Promise<void> {
  await heatOf(session).post("/validate", body, { repeatable: true });
}

/** Heat refuses to preview a create under a name that is taken. */
export const unusedName = (): string => `preview-${randomUUID()}`;

/** Runs every check of a create, and returns the resources that it would make, nested ones included. */
export async function previewCreate(session: Session, body: StackBody, name = unusedName()) {
  type Reply = { stack: { resources: unknown[] } };
  const json = { ...body, stack_name: name };
  const { stack } = await heatOf(session).post<Reply>("/stacks/preview", json, { repeatable: true });
  return stack.resources.flat(Infinity) as PreviewedResource[];
}

/** One setting allows both abandoning and exporting, and Heat looks at it before it looks for the stack. */
export async function exportNoStack(session: Session): Promise<void> {
  await heatOf(session).find(path`/stacks/${unusedName()}/${randomUUID()}/export`);
}

const ONCE = { repeatable: false };
const MAX_NESTED_DEPTH = 10;

export class StackApi {
  private readonly heat: Service;
  private readonly route: string;

  constructor(
    readonly session: Session,
    readonly name: string,
    readonly id: string,
  ) {
    this.heat = heatOf(session);
    this.route = path`/stacks/${name}/${id}`;
  }

  /** `undefined` once it is deleted, though Heat goes on showing it. */
  async show(withOutputs = false): Promise<Stack | undefined> {
    try {
      const query = { resolve_outputs: withOutputs };
      const { stack } = await this.heat.get<{ stack: Stack }>(this.route, { query });
      return stack.deletion_time ? undefined : stack;
    } catch (error) {
      // Heat also answers 404 when something that the stack needs is missing.
      if (!hasStatus(error, 404) || (await listStacks(this.session, { id: this.id })).length > 0) throw error;
      return undefined;
    }
  }

  get whileBusy(): Listing {
    const busyIds = async () =>
      (await listStacks(this.session, { status: "IN_PROGRESS" })).map(({ id }) => id);
    return this.session.listing("busy stacks", this.id, busyIds);
  }

  async content(withFiles = true): Promise<StoredContent> {
    const [template, environment, files] = await Promise.all([
      this.heat.get<Json>(`${this.route}/template`),
      this.heat.get<Json>(`${this.route}/environment`),
      withFiles ? this.heat.get<StoredContent["files"]>(`${this.route}/files`) : {},
    ]);
    return { template, environment, files };
  }

  /** As JSON text, which keeps each number as it was written. */
  templateText(): Promise<string> {
    return this.heat.get(`${this.route}/template`, { as: "text" });
  }

  async events(query: CallOptions["query"]): Promise<StackEvent[]> {
    return (await this.heat.find<{ events: StackEvent[] }>(`${this.route}/events`, { query }))?.events ?? [];
  }

  async lastEventId(): Promise<string | undefined> {
    return (await this.events({ sort_dir: "desc", limit: 1 }))[0]?.id;
  }

  resources(): Promise<Resource[]> {
    return this.heat.list(`${this.route}/resources`, "resources", {
      query: { nested_depth: MAX_NESTED_DEPTH },
    });
  }

  update({ method, body }: UpdateRequest): Promise<unknown> {
    return this.heat.request(method, this.route, { json: body, ...ONCE });
  }

  async previewUpdate({ method, body }: UpdateRequest): Promise<ResourceChanges> {
    const options = { json: body, query: { show_nested: true }, repeatable: true };
    const route = `${this.route}/preview`;
    const reply = await this.heat.request<{ resource_changes: ResourceChanges }>(method, route, options);
    return reply.body.resource_changes;
  }

  action(name: string): Promise<unknown> {
    return this.heat.post(`${this.route}/actions`, { [name.toLowerCase()]: null });
  }

  delete(): Promise<boolean> {
    return this.heat.delete(this.route, ONCE);
  }

  cancelUpdate(withRollback: boolean): Promise<unknown> {
    const json = { [withRollback ? "cancel_update" : "cancel_without_rollback"]: null };
    return this.heat.post(`${this.route}/actions`, json, { repeatable: true });
  }

  abandon(): Promise<boolean> {
    return this.heat.delete(`${this.route}/abandon`, ONCE);
  }

  /** A stack that has gone has none. */
  async snapshots(): Promise<Snapshot[]> {
    return (await this.heat.find<{ snapshots: Snapshot[] }>(`${this.route}/snapshots`))?.snapshots ?? [];
  }

  async snapshot(id: string): Promise<Snapshot | undefined> {
    return (await this.heat.find<{ snapshot: Snapshot }>(this.snapshotRoute(id)))?.snapshot;
  }

  createSnapshot(body: object): Promise<Snapshot> {
    return this.heat.post(`${this.route}/snapshots`, body);
  }

  deleteSnapshot(id: string): Promise<boolean> {
    return this.heat.delete(this.snapshotRoute(id));
  }

  restore(id: string): Promise<unknown> {
    return this.heat.post(`${this.snapshotRoute(id)}/restore`);
  }

  private snapshotRoute(id: string): string {
    return this.route + path`/snapshots/${id}`;
  }
}
