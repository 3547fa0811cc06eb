import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { UncertainError } from "../../../provider/lifecycle/errors";
import { resolveNetwork, resolveSecurityGroup, type Service } from "../../../provider/openstack";
import { Call } from "../../../provider/lifecycle/operation";
import { send } from "../../../provider/openstack/send";
import { sessionOf, watchedOperation } from "../../support/clouds";
import { Front } from "../../support/front";
import { endpoint, login, must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";

const NO_SUCH_ID = "00000000-0000-4000-8000-000000000000";
const PAGE = {
  headers: { "content-type": "text/html" },
  body: "<html><head><title>x</title></head><h1>Down</h1></html>",
};

describe("a call to a service", () => {
  let front: Front;
  let glance: Service;
  let name: string;
  const glanceWith = async (settings = {}, operation?) =>
    (await sessionOf({ cloud: { endpointOverrides: { image: front.url }, ...settings } }, operation)).service(
      "image",
    );
  const made = async () => (await must("image", "GET", `/images?name=${name}`)).images;
  const list = (service = glance) => service.list("/images", "images", { query: { name: "base" } });

  beforeEach(async () => {
    front = await Front.before(await endpoint("image"));
    [glance, name] = [await glanceWith(), uniqueName("call")];
  });
  afterEach(async () => {
    front.close();
    for (const { id } of await made()) await must("image", "DELETE", `/images/${id}`);
  });

  it("works with or without a version or a slash at the end of the endpoint", async () => {
    for (const end of ["", "/", "/v2", "/v2/"]) {
      assert.equal(
        (await list(await glanceWith({ endpointOverrides: { image: front.origin + end } }))).length,
        1,
      );
    }
  });

  for (const failure of [
    { status: 429 },
    { status: 502, ...PAGE },
    { status: 503 },
    { status: 504 },
    { status: 200, ...PAGE },
    "lose the request",
    "lose the reply",
  ] as const) {
    it(`is repeated after ${typeof failure === "string" ? `a proxy's "${failure}"` : `a proxy's ${failure.status}`}`, async () => {
      front.next(failure);
      assert.equal((await list()).length, 1);
      assert.equal(front.seen.length, 2);
    });
  }

  it("is given up after maxRetries, with the proxy's message and none of its markup", async () => {
    front.next({ status: 503, ...PAGE }, { status: 503, ...PAGE });
    await assert.rejects(
      list(await glanceWith({ maxRetries: 1 })),
      /Glance: GET \S+ answered 503 Service Unavailable: Down$/,
    );
  });

  it("is not repeated before Retry-After, and ends at the deadline meanwhile", async () => {
    const deadline = new AbortController();
    const operation = {
      ...watchedOperation(deadline.signal),
      progress: () => void setTimeout(() => deadline.abort(), 600),
    };
    front.next({ status: 429, headers: { "retry-after": "300" } });
    await assert.rejects(list(await glanceWith({}, operation)), { name: "AbortError" });
    assert.equal(front.seen.length, 1);
  });

  it("outlasts any number of 429s, which do not count as retries", async () => {
    front.next(...Array(3).fill({ status: 429, headers: { "retry-after": "0" } }), { status: 503 });
    assert.equal((await list(await glanceWith({ maxRetries: 1 }))).length, 1);
    assert.equal(front.seen.length, 5);
  });

  it("honours a long Retry-After that ends before the deadline, and fails at once on one that does not", async () => {
    const call = new Call("urn");
    const within = (seconds: number) => ({
      ...watchedOperation(),
      signal: call.withDeadline(seconds).signal,
    });
    const tooMany = { status: 429, headers: { "retry-after": "900" } };
    try {
      front.next(tooMany);
      await assert.rejects(
        list(await glanceWith({}, within(600))),
        /429.*wait of 900 s, which is past the deadline/,
      );
      front.next(tooMany);
      const operation = within(3600);
      const stop = new Error("it is waiting");
      operation.progress = () => assert.fail(stop);
      await assert.rejects(list(await glanceWith({}, operation)), stop);
    } finally {
      await call.end();
    }
  });

  /** With no login, which so short a timeout would cut off too. */
  function unanswered(more = {}) {
    front.next("hang");
    const network = { tls: { insecure: false }, timeoutSeconds: 0.1, maxRetries: 0 };
    return send({ service: "Glance", method: "PUT", url: new URL(front.url), ...more }, network);
  }

  it("is given up when no reply comes", async () => {
    await assert.rejects(unanswered(), /no reply in 0\.1 s/);
  });

  it("is not repeated if it creates and may have got through", async () => {
    for (const failure of ["lose the reply", { status: 503 }, { status: 200, ...PAGE }] as const) {
      front.next(failure);
      await assert.rejects(glance.post("/images", { name }), UncertainError);
    }
    assert.deepEqual([front.seen.length, (await made()).length], [3, 1]);
  });

  it("is repeated if it creates and was turned away", async () => {
    front.next({ status: 429 });
    await glance.post("/images", { name });
    assert.equal((await made()).length, 1);
  });

  it("takes only the service's own 404 for proof that something has gone", async () => {
    assert.equal(await glance.find(`/images/${NO_SUCH_ID}`), undefined);
    front.next({ status: 404, ...PAGE }, { status: 404, body: '{"message": "no Route matched"}' });
    await assert.rejects(glance.find(`/images/${NO_SUCH_ID}`), /404/);
    await assert.rejects(glance.delete(`/images/${NO_SUCH_ID}`), /404/);
  });

  it("does not follow a redirect to another origin", async () => {
    const other = await Front.before(await endpoint("image"));
    try {
      front.next({ status: 307, headers: { location: `${other.url}/images?name=base` } });
      await assert.rejects(list(), /was redirected to .*another origin/);
      assert.deepEqual(other.seen, []);
    } finally {
      other.close();
    }
  });

  it("is queued when many are open", async () => {
    await Promise.all(Array.from({ length: 30 }, () => glance.get("/info/import")));
    assert.ok(front.peakOpen > 1 && front.peakOpen <= 16, `${front.peakOpen} were open`);
  });

  it("streams a body up, again from its start after a 401, and down", async () => {
    const { id } = await glance.post<{ id: string }>("/images", {
      name,
      disk_format: "raw",
      container_format: "bare",
    });
    const bytes = Buffer.alloc(300_000, name);
    front.next({ status: 401 });
    await glance.request("PUT", `/images/${id}/file`, { upload: () => Readable.from([bytes]) });
    assert.ok(bytes.equals(await buffer(await glance.get<Readable>(`/images/${id}/file`, { as: "stream" }))));
  });

  it("is given up when the server stops taking a body, or never answers it, but not for a slow source", async () => {
    const put = (chunks) => unanswered({ upload: () => Readable.from(chunks) });
    await assert.rejects(put(Array(1000).fill(Buffer.alloc(2 ** 20))), /it took no data for 0\.1 s/);
    async function* slowly() {
      yield await sleep(400, Buffer.from("late"));
    }
    await assert.rejects(put(slowly()), /no reply in 1 s/);
  });

  it("fails with the error of the body's source, and is not repeated for it", async () => {
    const error = new Error("the disk cannot be read");
    const upload = () =>
      new Readable({
        read() {
          this.destroy(error);
        },
      });
    await assert.rejects(glance.request("PUT", `/images/${NO_SUCH_ID}/file`, { upload }), error);
  });

  it("follows every page of a listing", async () => {
    for (let count = 0; count < 3; count++) await must("image", "POST", "/images", { name });
    assert.equal((await glance.list("/images", "images", { query: { name, limit: 2 } })).length, 3);
  });
});

describe("each service", () => {
  const missing = [
    ["compute", "/servers", /^Nova: .*: Instance \S+ could not be found/],
    ["container", "/containers", /^Zun: .*: Container \S+ could not be found/],
    ["image", "/images", /^Glance: .*: No image found with ID/],
    ["key-manager", "/secrets", /^Barbican: .*: .*not found/i],
    ["network", "/networks", /^Neutron: .*: Network \S+ could not be found/],
    ["orchestration", "/stacks", /^Heat: .*: The Stack \S+ could not be found/],
    ["volume", "/volumes", /^Cinder: .*: Volume \S+ could not be found/],
  ] as const;
  for (const [type, route, expected] of missing) {
    it(`has its errors named in full: ${type}`, async () => {
      const { message } = await (
        await sessionOf({})
      )
        .service(type)
        .get<Error>(`${route}/${NO_SUCH_ID}`)
        .catch((error) => error);
      assert.match(message, expected);
      assert.match(
        message,
        new RegExp(`: GET http\\S+${NO_SUCH_ID} answered 404 Not Found: .* \\(request req-\\S+\\)$`),
      );
    });
  }

  it("lists its microversions, and answers at the one that is asked for", async () => {
    const session = await sessionOf({});
    assert.deepEqual(await session.service("container").microversions(), { min: "1.1", max: "1.40" });
    assert.equal((await session.service("compute").microversions()).min, "2.1");
    const { headers } = await session.service("compute").at("2.57").request("GET", "/flavors");
    assert.equal(headers["openstack-api-version"], "compute 2.57");
  });
});

describe("a name", () => {
  it("that several objects have is an error that lists them, from every page", async () => {
    const [name, session] = [uniqueName("twin"), await sessionOf({})];
    const { networks } = await must("network", "POST", "/networks", { networks: [{ name }, { name }] });
    const ids = networks.map(({ id }) => id).sort();
    try {
      await assert.rejects(
        resolveNetwork(session, name, "network"),
        new RegExp(`network: 2 networks are named "${name}": ${ids.join(", ")}`),
      );
      assert.equal((await resolveNetwork(session, ids[1], "network")).id, ids[1]);
      assert.equal(
        (await session.service("network").list("/networks", "networks", { query: { name, limit: 1 } }))
          .length,
        2,
      );
    } finally {
      for (const id of ids) await must("network", "DELETE", `/networks/${id}`);
    }
  });

  it("of a security group means the project's own, even to an administrator", async () => {
    await must("network", "GET", "/security-groups");
    const group = await resolveSecurityGroup(await sessionOf({ cloud: "lab-admin" }), "default", "group");
    assert.equal(group.project_id, (await login("lab-admin")).projectId);
  });
});
