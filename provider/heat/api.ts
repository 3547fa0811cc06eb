/** Heat's calls. */
import { hasStatus, isUuid, path, type Service, type Session, theOnly } from "../openstack";
import type { Parameters } from "./schema";
import type { Json } from "./json";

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
  timeout_mins: number | null;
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

export interface InnerResource {
  resource_name: string;
  resource_type: string;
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

/** What Heat holds of a stack's definition. Its parameters are inside the environment. */
export interface Held {
  template: Json;
  environment: Json;
  files: Record<string, string>;
}

export interface StackBody {
  template?: string | Json;
  environment?: string | Json;
  files?: Record<string, string>;
  parameters?: Parameters;
  clear_parameters?: string[];
  tags?: string;
  timeout_mins?: number;
  disable_rollback?: boolean;
}

/** PUT resets what the body leaves out, and PATCH keeps it. */
export interface UpdateRequest {
  method: "PUT" | "PATCH";
  body: StackBody;
}

export interface Snapshot {
  id: string;
  name: string | null;
  /** Only newer releases tell a deletion from a creation. */
  action?: string | null;
  status: string;
  status_reason?: string | null;
  data?: Held | null;
}

export const heatOf = (session: Session): Service => session.service("orchestration");

export async function listStacks(session: Session, filter: Record<string, string>): Promise<StackSummary[]> {
  const query = { ...filter, show_hidden: true };
  const stacks = await heatOf(session).list<StackSummary>("/stacks", "stacks", { query });
  return stacks.filter(({ project }) => project === undefined || project === session.projectId);
}

/** By listing, since Heat's own look-up redirects to a URL that may be wrong behind a proxy. */
export async function findStack(session: Session, reference: string, field: string) {
  const [byId] = isUuid(reference) ? await listStacks(session, { id: reference }) : [];
  if (byId) return byId;
  const named = await listStacks(session, { name: reference });
  return theOnly(named, "stack", reference, field);
}

type Previewed = PreviewedResource | Previewed[];

const flattened = (one: Previewed): PreviewedResource[] =>
  Array.isArray(one) ? one.flatMap(flattened) : [one];

/** Runs every check of a create, and returns the resources that it would make, nested ones included. */
export async function previewCreate(session: Session, name: string, body: StackBody) {
  type Reply = { stack: { resources: Previewed[] } };
  const json = { ...body, stack_name: name };
  const { stack } = await heatOf(session).post<Reply>("/stacks/preview", json, { repeatable: true });
  return flattened(stack.resources);
}

const ONCE = { repeatable: false };
const DEEPEST = 10;

export class StackApi {
  private readonly heat: Service;
  private readonly route: string;

  constructor(
    private readonly session: Session,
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

  async held(withFiles: boolean): Promise<Held> {
    const [template, environment, files] = await Promise.all([
      this.heat.get<Json>(`${this.route}/template`),
      this.heat.get<Json>(`${this.route}/environment`),
      withFiles ? this.heat.get<Held["files"]>(`${this.route}/files`) : {},
    ]);
    return { template, environment, files };
  }

  async lastEvent(): Promise<StackEvent | undefined> {
    return (await this.events({ sort_dir: "desc", limit: 1 }))[0];
  }

  eventsAfter(marker: string | undefined): Promise<StackEvent[]> {
    return this.events({ sort_dir: "asc", marker });
  }

  resources(): Promise<InnerResource[]> {
    return this.heat.list(`${this.route}/resources`, "resources", { query: { nested_depth: DEEPEST } });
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

  action(name: "suspend" | "resume" | "check"): Promise<unknown> {
    return this.heat.post(`${this.route}/actions`, { [name]: null });
  }

  delete(): Promise<boolean> {
    return this.heat.delete(this.route, ONCE);
  }

  /** A stack that has gone has none. */
  async snapshots(): Promise<Snapshot[]> {
    return (await this.heat.find<{ snapshots: Snapshot[] }>(`${this.route}/snapshots`))?.snapshots ?? [];
  }

  async snapshot(id: string): Promise<Snapshot | undefined> {
    return (await this.heat.find<{ snapshot: Snapshot }>(this.snapshotRoute(id)))?.snapshot;
  }

  takeSnapshot(name: string): Promise<Snapshot> {
    return this.heat.post(`${this.route}/snapshots`, { name });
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

  private async events(query: Record<string, string | number | undefined>): Promise<StackEvent[]> {
    return (await this.heat.find<{ events: StackEvent[] }>(`${this.route}/events`, { query }))?.events ?? [];
  }
}
