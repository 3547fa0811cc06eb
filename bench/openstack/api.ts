/** The plainest client of the lab's OpenStack. It shares no code with the product. */
import { readFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { labSetting } from "../lab";

export type ServiceType = "image" | "orchestration" | "compute" | "network" | "container";

type Auth = Record<"auth_url" | "username" | "password" | "project_name", string>;
type Catalog = { type: string; endpoints: { interface: string; region: string; url: string }[] }[];

const POLL_MS = 100;
const PATIENCE_MS = 10 * 60_000;
const JSON_HEADERS = { "content-type": "application/json", accept: "application/json" };

async function send(method: string, url: string, headers: object, body?: object) {
  const reply = await new Promise<IncomingMessage>((resolve, reject) =>
    request(url, { method, headers: { ...JSON_HEADERS, ...headers } }, resolve)
      .on("error", reject)
      .end(JSON.stringify(body)),
  );
  const { statusCode = 0 } = reply;
  const answer = { headers: reply.headers, text: await text(reply) };
  if (statusCode < 300) return answer;
  throw new Error(`${method} ${url} answered ${statusCode}: ${answer.text}`);
}

export class Api {
  requests = 1;

  private constructor(
    private readonly token: string,
    private readonly catalog: Catalog,
    private readonly region: string,
  ) {}

  static async logIn(): Promise<Api> {
    type File = { clouds: { lab: { auth: Auth; region_name: string } } };
    const file = JSON.parse(readFileSync(labSetting("OS_CLIENT_CONFIG_FILE"), "utf8")) as File;
    const { auth, region_name: region } = file.clouds.lab;
    const domain = { name: "Default" };
    const user = { name: auth.username, password: auth.password, domain };
    const identity = { methods: ["password"], password: { user } };
    const scope = { project: { name: auth.project_name, domain } };
    const reply = await send("POST", `${auth.auth_url}/auth/tokens`, {}, { auth: { identity, scope } });
    const { token } = JSON.parse(reply.text) as { token: { catalog: Catalog } };
    return new Api(String(reply.headers["x-subject-token"]), token.catalog, region);
  }

  async call<T>(method: string, type: ServiceType, path: string, body?: object): Promise<T> {
    const endpoints = this.catalog.find((service) => service.type === type)?.endpoints;
    const root = endpoints?.find((one) => one.interface === "public" && one.region === this.region)?.url;
    const version = type === "container" && { "openstack-api-version": "container 1.40" };
    this.requests++;
    const reply = await send(method, `${root}${path}`, { "x-auth-token": this.token, ...version }, body);
    return (method === "DELETE" || reply.text === "" ? undefined : JSON.parse(reply.text)) as T;
  }

  get<T>(type: ServiceType, path: string): Promise<T> {
    return this.call("GET", type, path);
  }
}

/** Asks every 100 ms until the answer is `wanted`. */
export async function pollUntil(wanted: string, status: () => Promise<string>): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let seen = await status(); seen !== wanted; seen = await status()) {
    if (/error|failed|killed/i.test(seen) || performance.now() > deadline)
      throw new Error(`Waited for ${wanted}, and got ${seen}.`);
    await sleep(POLL_MS);
  }
}
