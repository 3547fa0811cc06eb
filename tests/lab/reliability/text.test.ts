import assert from "node:assert/strict";
import { GlanceImportedImage, LibvirtDomain, NovaServer } from "../../../sdk";
import { findAll, textAt } from "../../../provider/libvirt/xml";
import { path } from "../../../provider/openstack";
import { sessionOf } from "../../support/clouds";
import { definedXml, disksIn, STOPPED } from "../../support/domains";
import { Front } from "../../support/front";
import { localFile, rawImage, useEmptyCache } from "../../support/images";
import { BASE } from "../../support/nova";
import { endpoint, must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";

/** What means something in a URL, a filter, a regular expression, SQL's LIKE, XML or a shell. */
const ODD = `in:a,b?c=d&e#f %2F+(.*[ <x y="z">'$(id)' é`;

describe("text stays text", () => {
  useEmptyCache();

  async function madeAndFound(Class, args, name: string, heldName: (id: string) => Promise<unknown>) {
    const subject = new Subject(Class);
    try {
      await subject.up({ ...args, name });
      assert.equal(await heldName(subject.id), name);
      assert.equal((await new Subject(Class).get(name)).id, subject.id);
      assert.equal(await subject.refresh(), "same");
    } finally {
      await subject.destroy();
    }
  }

  it("in an image's name, by which it is also found", () =>
    madeAndFound(
      GlanceImportedImage,
      { location: localFile(rawImage()) },
      `${ODD}/../${uniqueName("image")}`,
      async (id) => (await must("image", "GET", `/images/${id}`)).name,
    ));

  it("in a server's name, by which it is also found", () =>
    madeAndFound(
      NovaServer,
      BASE,
      `${uniqueName("server")}/../${ODD}`,
      async (id) => (await must("compute", "GET", `/servers/${id}`)).server.name,
    ));

  it("in a VM's name, by which it is also found", () =>
    madeAndFound(
      LibvirtDomain,
      { ...STOPPED, disks: [{ name: "system", sizeGiB: 0.01 }] },
      `${uniqueName("vm")}${ODD}`,
      async (id) => {
        const domain = await definedXml(id);
        assert.deepEqual([findAll(domain, "name/x").length, disksIn(domain).length], [0, 1]);
        return textAt(domain, "name");
      },
    ));

  it("in a URL's path and query, and never starts a header of its own", async () => {
    const front = await Front.before(await endpoint("image"));
    try {
      const glance = (await sessionOf({ cloud: { endpointOverrides: { image: front.url } } })).service(
        "image",
      );
      await glance.get(path`/images/${`../${ODD}`}`, { query: { name: ODD } }).catch(() => undefined);
      const sent = new URL(front.seen.at(-1)!.path, front.origin);
      assert.deepEqual(sent.pathname.split("/").map(decodeURIComponent), ["", "v2", "images", `../${ODD}`]);
      assert.deepEqual([...sent.searchParams], [["name", ODD]]);
      assert.throws(() => path`/images/${".."}`, /neither a name nor an id/);

      const headers = { "x-image-meta-store": "a\r\nx-second: b" };
      await glance.get("/info/import", { headers }).catch(() => undefined);
      assert.ok(front.seen.every((call) => !("x-second" in call.headers)));
    } finally {
      front.close();
    }
  });
});
