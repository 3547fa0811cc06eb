/** Calls to one service, with the session's token. */
import { untilAborted } from "../lifecycle/abort";
import type { Operation } from "../lifecycle/operation";
import { countRequest } from "../lifecycle/wait";
import { type Roots, SERVICES, type ServiceType } from "./catalog";
import { hasStatus, type Reply } from "./errors";
import { tokenFor } from "./identity/login";
import {
  microversionHeaders,
  type Microversions,
  microversionsIn,
  type VersionDocument,
} from "./microversions";
import { nextPage } from "./paging";
import { type Call, send } from "./send";
import type { Cloud } from "./settings/resolve";

type Scalar = string | number | boolean;

export interface CallOptions extends Pick<Call, "headers" | "json" | "upload" | "as" | "repeatable"> {
  /** A list repeats its key, and `undefined` is left out. */
  query?: Record<string, Scalar | readonly Scalar[] | undefined>;
}

export interface ServiceContext {
  cloud: Cloud;
  operation: Operation;
  roots(): Roots;
}

/** Keeps each value one segment of the path, whatever it holds: path`/images/${id}`. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  const segments = values.map((value) => {
    // No escape keeps these from naming the collection, or its parent.
    if (/^\.{0,2}$/.test(value)) throw new Error(`"${value}" is neither a name nor an id.`);
    return encodeURIComponent(value);
  });
  return String.raw({ raw: parts }, ...segments);
}

const ifUnreachable =
  "If this machine cannot reach that address, choose another with cloud.interface or cloud.endpointOverrides.";

function ignoreNotFound(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
}

const knownMicroversions = new Map<string, Promise<Microversions>>();

export class Service {
  constructor(
    private readonly type: ServiceType,
    private readonly context: ServiceContext,
    private readonly microversion?: string,
  ) {}

  /** The same service, asked at this microversion. */
  at(microversion: string | undefined): Service {
    return new Service(this.type, this.context, microversion);
  }

  /** The range that the service offers. It is fetched once in a run. */
  async microversions(): Promise<Microversions> {
    const { version } = this.context.roots();
    let answer = knownMicroversions.get(version);
    if (!answer) {
      // Other operations will wait for this answer, so this one's deadline must not end the call.
      const operation = { ...this.context.operation, signal: new AbortController().signal };
      const shared = new Service(this.type, { ...this.context, operation });
      answer = shared.call<VersionDocument>("GET", new URL(version), {}).then(microversionsIn);
      knownMicroversions.set(version, answer);
      answer.catch(() => knownMicroversions.delete(version));
    }
    return untilAborted(answer, this.context.operation.signal);
  }

  /** @param route Starts at the versioned root, as "/servers" does. */
  async request<T = unknown>(method: string, route: string, options: CallOptions = {}): Promise<Reply<T>> {
    return this.call(method, this.urlOf(route, options), options);
  }

  async get<T>(route: string, options?: CallOptions): Promise<T> {
    return (await this.request<T>("GET", route, options)).body;
  }

  /** `undefined` when the service itself says "not found". */
  find<T>(route: string, options?: CallOptions): Promise<T | undefined> {
    return this.get<T>(route, options).catch(ignoreNotFound);
  }

  /** The list under `key`, from every page. */
  async list<T>(route: string, key: string, options: CallOptions = {}): Promise<T[]> {
    const pages: T[][] = [];
    const seen = new Set<string>();
    let url: URL | undefined = this.urlOf(route, options);
    while (url) {
      const reply: Reply<Record<string, unknown> | null> = await this.call("GET", url, options);
      const { body } = reply;
      const items = body?.[key];
      const call = `${SERVICES[this.type].name}: GET ${url.origin}${url.pathname}`;
      if (!body || !Array.isArray(items)) throw new Error(`${call} answered with no list of ${key}.`);
      if (seen.has(url.href)) throw new Error(`${call} gives the same page again and again.`);
      seen.add(url.href);
      pages.push(items as T[]);
      url = items.length > 0 ? nextPage(url, body, key) : undefined;
    }
    return pages.flat();
  }

  async post<T = unknown>(route: string, json?: unknown, options?: CallOptions): Promise<T> {
    return (await this.request<T>("POST", route, { ...options, json })).body;
  }

  async put<T = unknown>(route: string, json?: unknown, options?: CallOptions): Promise<T> {
    return (await this.request<T>("PUT", route, { ...options, json })).body;
  }

  async patch<T = unknown>(route: string, json?: unknown, options?: CallOptions): Promise<T> {
    return (await this.request<T>("PATCH", route, { ...options, json })).body;
  }

  /** `false` when there was nothing to delete. */
  async delete(route: string, options?: CallOptions): Promise<boolean> {
    return (await this.request("DELETE", route, options).catch(ignoreNotFound)) !== undefined;
  }

  private urlOf(route: string, { query = {} }: CallOptions): URL {
    const url = new URL(`${this.context.roots().api}/${route.replace(/^\//, "")}`);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    }
    return url;
  }

  private async call<T>(
    method: string,
    url: URL,
    options: CallOptions,
    rejected?: string,
  ): Promise<Reply<T>> {
    const { cloud, operation } = this.context;
    const { signal } = operation;
    const token = await untilAborted(tokenFor(cloud, rejected), signal);
    operation.hide(token.id);
    countRequest(operation);
    const headers = {
      ...(this.microversion && microversionHeaders(this.type, this.microversion)),
      ...options.headers,
      "x-auth-token": token.id,
    };
    const service = SERVICES[this.type].name;
    const progress = (message: string) => operation.progress(message);
    try {
      return await send<T>(
        { ...options, service, method, url, headers, signal, progress, ifUnreachable },
        cloud,
      );
    } catch (error) {
      if (rejected !== undefined || !hasStatus(error, 401)) throw error;
      return this.call(method, url, options, token.id);
    }
  }
}
