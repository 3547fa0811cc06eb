import assert from "node:assert/strict";
import { retryAfterMs } from "../../../provider/http";
import { path } from "../../../provider/openstack";
import { findUrl, regionsIn, rootsOf } from "../../../provider/openstack/catalog";
import { redirectTarget } from "../../../provider/openstack/send";
import { renewalTime } from "../../../provider/openstack/identity/token";
import { atLeast } from "../../../provider/openstack/microversions";
import { nextPage } from "../../../provider/openstack/paging";

describe("a service's URL", () => {
  const roots = [
    ["image", "/image", "/image/v2"],
    ["image", "/image/v1/", "/image/v2"],
    ["network", "/", "/v2.0"],
    ["container", "/v1/", "/v1"],
    ["compute", "/compute", "/compute/v2.1"],
    ["compute", "/v2/123/", "/v2/123"],
    ["volume", "/v3", "/v3/P"],
    ["orchestration", "/heat-api/", "/heat-api/v1/P"],
    ["orchestration", "/v1/%(tenant_id)s", "/v1/P"],
  ] as const;
  for (const [type, listed, expected] of roots) {
    it(`is ${expected} for ${type} at ${listed}`, () => {
      assert.equal(rootsOf(`https://a.invalid${listed}`, type, "P").api, `https://a.invalid${expected}`);
    });
  }

  const catalog = [
    { type: "volumev2", interface: "public", region: "b", url: "old" },
    { type: "volumev3", interface: "public", region: "b", url: "new" },
    { type: "image", interface: "public", region: "a", url: "images" },
  ];

  it("is the newest type's, and never another region's or interface's", () => {
    assert.equal(findUrl(catalog, {}, "volume", "b"), "new");
    assert.equal(findUrl(catalog, {}, "image", "b"), undefined);
    assert.equal(findUrl(catalog, { interface: "internal" }, "volume", "b"), undefined);
    assert.equal(findUrl(catalog, { interface: "internal,public" }, "volume", "b"), "new");
  });

  it("is in the region with most services when none is set, in whatever order the catalog comes", () => {
    for (const order of [catalog, catalog.toReversed()]) assert.deepEqual(regionsIn(order), ["b", "a"]);
  });

  it("keeps a name within one segment", () => {
    assert.equal(path`/stacks/${"../a?b#c"}/events`, "/stacks/..%2Fa%3Fb%23c/events");
    for (const name of ["", ".", ".."])
      assert.throws(() => path`/stacks/${name}`, /neither a name nor an id/);
  });
});

describe("links from a service", () => {
  const from = new URL("https://a.invalid/v1/things?name=x");

  it("give the next page's position, but not its host", () => {
    const href = "http://inner:1/v1/things?marker=m";
    const pages = [
      { next: href },
      { thing_links: [{ rel: "next", href }] },
      { things_links: [{ rel: "next", href }] },
      { links: [{ rel: "next", href }] },
      { links: { next: href } },
    ];
    for (const page of pages) assert.equal(nextPage(from, page, "things")?.href, `${from.href}&marker=m`);
    assert.equal(
      nextPage(from, { things_links: [{ rel: "previous", href }], next: null }, "things"),
      undefined,
    );
  });

  it("never redirect out of the origin", () => {
    for (const location of ["/v1/things/7", "http://a.invalid:8004/v1/things/7"]) {
      assert.equal(redirectTarget(from, location)?.href, "https://a.invalid/v1/things/7?name=x");
    }
    for (const location of [
      "https://b.invalid/v1/x",
      "//b.invalid/",
      "http://a.invalid/v1/things",
      "http://[",
    ]) {
      assert.equal(redirectTarget(from, location), undefined);
    }
  });
});

describe("timing", () => {
  it("reads Retry-After as seconds, or as a date on the server's clock", () => {
    assert.equal(retryAfterMs({ "retry-after": "3" }), 3000);
    assert.equal(
      retryAfterMs({ "retry-after": "Mon, 01 Jan 2001 00:00:09 GMT", date: "Mon, 01 Jan 2001 00:00:02 GMT" }),
      7000,
    );
    assert.equal(retryAfterMs({ "retry-after": "soon" }), 0);
  });

  it("renews a token before it expires, whatever this machine's clock says", () => {
    const headers = { date: "Mon, 01 Jan 2001 00:00:00 GMT" };
    const minutesUntil = (expires) => Math.round((renewalTime(expires, { headers }) - Date.now()) / 60_000);
    assert.deepEqual(["2001-01-01T01:00:00.000000Z", "2001-01-01T00:04:00"].map(minutesUntil), [55, 2]);
  });
});

it("compares microversions as numbers", () => {
  assert.deepEqual(
    [atLeast("1.20", "1.3"), atLeast("2.9", "2.10"), atLeast("3.0", "2.57")],
    [true, false, true],
  );
});
