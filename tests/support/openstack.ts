/** A plain client for the lab's cloud. It shares no code with the product, so that it can check the product. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { within } from "./wait";

const VERSIONS = { image: "/v2", network: "/v2.0", "key-manager": "/v1" };
const MICROVERSIONS = { container: "container 1.40" };

export interface Options {
  /** An entry of the lab's clouds.yaml. @default "lab" */
  cloud?: string;
  /** @default "RegionOne" */
  region?: string;
  headers?: Record<string, string>;
}

/** The `auth` of one of the lab's clouds: auth_url, username, password, project_name and the domains. */
export function labAuth(cloud = "lab") {
  const file = process.env.OS_CLIENT_CONFIG_FILE;
  assert.ok(file, "This test needs the lab. Run it under `npm run lab -- exec`.");
  return parse(readFileSync(file, "utf8")).clouds[cloud].auth;
}

/** The same, as a resource's `cloud` input. */
export function labSettings(cloud = "lab") {
  const { auth_url, username, password, project_name } = labAuth(cloud);
  return { authUrl: auth_url, username, password, projectName: project_name, domainName: "Default" };
}

export function fetchInTime(url: string, request: RequestInit) {
  return within(`${request.method} ${url} is answered`, fetch(url, request));
}

async function logIn(cloud: string) {
  const auth = labAuth(cloud);
  const user = { name: auth.username, password: auth.password, domain: { name: auth.user_domain_name } };
  const project = { name: auth.project_name, domain: { name: auth.project_domain_name } };
  const response = await fetchInTime(`${auth.auth_url}/auth/tokens`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({
      auth: { identity: { methods: ["password"], password: { user } }, scope: { project } },
    }),
  });
  assert.equal(response.status, 201, `Keystone refused ${cloud}`);
  const { token } = await response.json();
  const id = response.headers.get("x-subject-token")!;
  return { token: id, projectId: token.project.id, userId: token.user.id, catalog: token.catalog };
}

const logins = new Map<string, ReturnType<typeof logIn>>();

export function login(cloud = "lab") {
  if (!logins.has(cloud)) logins.set(cloud, logIn(cloud));
  return logins.get(cloud)!;
}

/** A service's versioned root. */
export async function endpoint(type: string, { cloud, region = "RegionOne" }: Options = {}): Promise<string> {
  const { catalog } = await login(cloud);
  const service = catalog.find((one) => one.type === (type === "volume" ? "volumev3" : type));
  const listed = service?.endpoints.find((one) => one.interface === "public" && one.region === region);
  assert.ok(listed, `The lab has no ${type} service in ${region}`);
  return listed.url + (VERSIONS[type] ?? "");
}

/** One call, whatever its status. A Buffer is sent as it is, and a reply that is not JSON comes as one. */
export async function ask(type: string, method: string, path: string, body?: unknown, options: Options = {}) {
  const isRaw = Buffer.isBuffer(body);
  const headers = new Headers({
    "x-auth-token": (await login(options.cloud)).token,
    accept: "application/json",
  });
  if (body !== undefined)
    headers.set("content-type", isRaw ? "application/octet-stream" : "application/json");
  if (MICROVERSIONS[type]) headers.set("openstack-api-version", MICROVERSIONS[type]);
  for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value);
  const response = await fetchInTime((await endpoint(type, options)) + path, {
    method,
    headers,
    body: isRaw ? body : JSON.stringify(body),
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  const isJson = bytes.length > 0 && response.headers.get("content-type")?.includes("json");
  return {
    status: response.status,
    headers: response.headers,
    body: isJson ? JSON.parse(bytes.toString()) : bytes,
  };
}

/** A call that must succeed. */
export async function must(type: string, method: string, path: string, body?: unknown, options?: Options) {
  const reply = await ask(type, method, path, body, options);
  const said = Buffer.isBuffer(reply.body) ? reply.body.subarray(0, 500) : JSON.stringify(reply.body);
  assert.ok(reply.status < 300, `${type}: ${method} ${path} answered ${reply.status}: ${said}`);
  return reply.body;
}

/** What the service holds at `path`, or `undefined` for a 404. */
export async function show(type: string, path: string, options?: Options) {
  const reply = await ask(type, "GET", path, undefined, options);
  if (reply.status === 404) return undefined;
  assert.ok(
    reply.status < 300,
    `${type}: GET ${path} answered ${reply.status}: ${JSON.stringify(reply.body)}`,
  );
  return reply.body;
}
