import assert from "node:assert/strict";
import { glance, IMAGE } from "../../support/salt";

const pillarOf = (image, client = {}) => ({
  glance: { client: { identity: { admin: { image } }, ...client } },
});
const base = { location: IMAGE };

describe("readGlancePillar", () => {
  it("makes an image public, and leaves its formats to detection", () => {
    assert.deepEqual(glance(pillarOf({ base }, { enabled: true })), {
      images: {
        base: { args: { cloud: "admin", name: "base", location: IMAGE, visibility: "public" }, opts: {} },
      },
      warnings: "",
    });
  });

  it("reads every key, under server as under identity", () => {
    const key = {
      ...base,
      name: "Debian 12",
      import_from_format: "qcow2",
      disk_format: "qcow2",
      container_format: "bare",
      visibility: "private",
      protected: "false",
      tags: ["a", 12],
      checksum: "00000000000000000000000000000123",
      wait_timeout: "900",
    };
    const { images, warnings } = glance({ glance: { client: { server: { east: { image: { key } } } } } });
    assert.equal(warnings, "");
    assert.deepEqual(images, {
      "Debian 12": {
        args: {
          cloud: "east",
          name: "Debian 12",
          location: IMAGE,
          importFromFormat: "qcow2",
          diskFormat: "qcow2",
          containerFormat: "bare",
          visibility: "private",
          protected: false,
          tags: ["a", "12"],
          checksum: key.checksum,
        },
        opts: { customTimeouts: { create: "900s" } },
      },
    });
  });

  it("prefers cloud_name to the profile's name, as the formula does", () => {
    assert.equal(glance(pillarOf({ base }, { cloud_name: "west" })).images.base.args.cloud, "west");
  });

  it("reads one profile of a pillar that puts an image into two clouds", () => {
    const pillar = pillarOf({ base }, { server: { west: { image: { base } } } });
    assert.throws(() => glance(pillar), /west:image:base: is the second image named "base".* option profile/);
    assert.equal(glance(pillar, { profile: "west" }).images.base.args.cloud, "west");
    assert.throws(() => glance(pillar, { profile: "north" }), /no profile "north". Use one of: admin, west/);
  });

  it("needs a location unless the image may be imported", () => {
    const pillar = pillarOf({ base: { protected: true } });
    assert.throws(() => glance(pillar), /line 6: glance:client:identity:admin:image:base: has no location/);
    assert.deepEqual(glance(pillar, { importExisting: true }).images.base.opts, { importIfExists: "base" });
  });

  it("warns of keys that it does not use", () => {
    const pillar = pillarOf({ base: { ...base, visiblity: "private" } });
    const { warnings } = glance({ glance: { ...pillar.glance, server: { workers: 8 } } });
    assert.match(warnings, /visiblity: is not used. Did you mean "visibility"/);
    assert.match(warnings, /outside glance:client: glance:server/);
  });

  it("refuses bad values, and a client with no images", () => {
    assert.throws(
      () => glance(pillarOf({ base: { ...base, visibility: "all" } })),
      /"all" is not one of: public/,
    );
    assert.throws(
      () => glance(pillarOf({ base: { ...base, wait_timeout: "5m" } })),
      /whole number of seconds/,
    );
    assert.throws(() => glance({ glance: { client: { enabled: true } } }), /has no identity/);
  });
});
