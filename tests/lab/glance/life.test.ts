import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { GlanceImportedImage } from "../../../sdk";
import { behindProxy } from "../../support/behind-proxy";
import { digestOf, localFile, rawImage } from "../../support/images";
import { labSettings, login, must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { assertNoTrace } from "../../support/wire";
import { ADMIN, assertHolds, idsNamed, imageOf, membersOf, OTHER, patch, useGlance } from "./glance";

describe("a Glance image's life", () => {
  const { publish, newSubject } = useGlance();
  const bytes = rawImage();
  let location: string, other: string;
  before(async () => {
    location = localFile(bytes);
    other = (await login("lab-other")).projectId;
  });

  it("refuses inputs that cannot go together, and names the input behind a reserved property", async () => {
    const checksum = "http://127.0.0.1/SUMS";
    const cases: [object, RegExp][] = [
      [{ properties: { os_hidden: true } }, /properties.os_hidden: .*Set the input hidden instead/],
      [{ properties: { pulumi_keep: 1 } }, /properties.pulumi_keep: is a reserved name/],
      [{ track: true }, /track: needs a checksum file/],
      [{ track: true, checksum }, /track: needs a URL as location/],
      [{ track: true, checksum, location: checksum, imageId: randomUUID() }, /track: .*Leave imageId out/],
      [{ checksumSignature: { key: "k" } }, /checksumSignature: needs a checksum file/],
      [{ checksum, checksumSignature: { key: checksum } }, /checksumSignature.key: .*Download it once/],
      [{ keep: -1 }, /keep: must be at least 0/],
      [{ imageId: "one" }, /imageId: must be a UUID/],
      [{ imageId: randomUUID(), method: "web-download", location: checksum }, /method: .*use up imageId/],
      [
        { members: ["other"], owner: "other" },
        /owner: must be a project's id[^]*members\[0\]: must be a project's id/,
      ],
      [{ members: [other], visibility: "private" }, /members: only a shared image/],
      [{ members: [{ projectId: other, cloud: "missing" }] }, /members\[0\].cloud: .*missing/],
    ];
    for (const [args, reason] of cases)
      await assert.rejects(newSubject().preview({ location, ...args }), reason);
  });

  it("is deactivated and reactivated, and left so by a program that does not say", async () => {
    const subject = newSubject();
    const act = (action: string) => must("image", "POST", `/images/${subject.id}/actions/${action}`);
    const statusAfter = async (args) => (
      await subject.up({ location, ...args }),
      (await imageOf(subject.id)).status
    );
    assert.equal(await statusAfter({ deactivated: true }), "deactivated");
    await act("reactivate");
    assert.equal(await subject.refresh(), "changed");
    assert.equal(await statusAfter({ deactivated: true }), "deactivated");
    assert.equal(await statusAfter({}), "active");
    await act("deactivate");
    await subject.refresh();
    assert.equal(await statusAfter({ tags: ["x"] }), "deactivated");
  });

  describe("with members", () => {
    it("is accepted in the other project, again after drift, and keeps the members that others added", async () => {
      const [subject, theirs] = [newSubject(), "f".repeat(32)];
      const cloud = labSettings("lab-other");
      await subject.up({ location, members: [other] });
      assert.deepEqual(
        [await membersOf(subject.id), await idsNamed(subject.name, OTHER)],
        [{ [other]: "pending" }, []],
      );
      await must("image", "POST", `/images/${subject.id}/members`, { member: theirs });

      const args = { location, members: [{ projectId: other, cloud }] };
      assert.equal((await subject.up(args)).step, "update");
      assert.deepEqual(
        [await idsNamed(subject.name, OTHER), await subject.refresh()],
        [[subject.id], "same"],
      );
      const drifts = [
        () => must("image", "PUT", `/images/${subject.id}/members/${other}`, { status: "rejected" }, OTHER),
        () => patch(subject.id, [{ op: "replace", path: "/visibility", value: "private" }]),
      ];
      for (const drift of drifts) {
        await drift();
        assert.equal(await subject.refresh(), "changed");
        await subject.up(args);
        assert.deepEqual(await membersOf(subject.id), { [other]: "accepted", [theirs]: "pending" });
      }

      await subject.up({ location, visibility: "private" });
      await subject.up({ location });
      assert.deepEqual(await membersOf(subject.id), { [theirs]: "pending" });
      assertNoTrace(cloud.password, subject.transcript);
    });

    it("is accepted by an administrator, and a member is told whose login it takes", async () => {
      const [admins, subject] = [newSubject(), newSubject()];
      const members = [{ projectId: other, accept: true }];
      await admins.up({ ...ADMIN, location, members });
      assert.deepEqual(await membersOf(admins.id, ADMIN), { [other]: "accepted" });
      await assert.rejects(subject.up({ location, members }), /members\[0\]: .*Set this member's cloud/);
      assert.equal((await subject.up({ location, members: [{ ...members[0], ...OTHER }] })).step, "update");
      assert.deepEqual(await membersOf(subject.id), { [other]: "accepted" });
    });
  });

  it("belongs to the project that an administrator names, also after a lost result", async () => {
    const subject = newSubject();
    const args = { ...ADMIN, location, owner: other, visibility: "community" };
    await subject.loseResult(args);
    await subject.up(args);
    assert.deepEqual(await idsNamed(subject.name, OTHER), [subject.id]);
    const owner = (await login()).projectId;
    assert.equal((await subject.up({ ...args, owner })).step, "update");
    assert.deepEqual([(await imageOf(subject.id)).owner, subject.outputs.owner], [owner, owner]);
    await assert.rejects(newSubject().up({ location, owner: other }), /owner: only an administrator/);
  });

  describe("with a fixed id", () => {
    it("gets it, is never replaced under it, and is told that it cannot come back", async () => {
      const [subject, imageId] = [newSubject(), randomUUID()];
      await subject.up({ location, imageId: imageId.toUpperCase() });
      await assertHolds(imageId, bytes);
      await assert.rejects(
        subject.preview({ location: localFile(rawImage()), imageId }),
        /imageId: this change needs a new image/,
      );
      await assert.rejects(newSubject().up({ location, imageId }), /imageId: an image has or has had/);
      for (const args of [{ location }, { location, imageId }]) await subject.up(args);
      assert.equal(subject.id, imageId);
      assert.equal((await subject.up({ location, imageId: randomUUID() })).step, "replace");
      await assert.rejects(subject.up({ location, imageId }), /Glance gives no id twice/);
    });

    it("keeps it through a wrong checksum and a failed upload", async () => {
      const [subject, imageId, changed] = [newSubject(), randomUUID(), rawImage()];
      await assert.rejects(
        subject.up({ location: publish(bytes), imageId, checksum: digestOf(changed, "md5") }),
        /does not match/,
      );
      await behindProxy(
        (call) => (call === "PUT /v2/images/*/file" ? [413, { message: "Over quota" }] : undefined),
        () => assert.rejects(subject.up({ location, imageId }), /no room/),
      );
      assert.equal((await subject.up({ location: localFile(changed), imageId })).step, "update");
      await assertHolds(imageId, changed);
      assert.equal(await subject.refresh(), "same");
    });

    it("keeps it when a run ends between staging and import", async () => {
      const subject = newSubject();
      const args = { location, imageId: randomUUID(), method: "glance-direct" };
      await behindProxy(
        (call) => (call === "POST /v2/images/*/import" ? [400, { message: "Not now" }] : undefined),
        () => assert.rejects(subject.up(args), /Not now/),
      );
      await subject.up(args);
      await assertHolds(args.imageId, bytes);
    });
  });

  describe("in more stores", () => {
    const storesOf = async ({ id }) => (await imageOf(id, ADMIN)).stores.split(",").sort();
    const loseCopy = ({ id }) => must("image", "DELETE", `/stores/second/${id}`, undefined, ADMIN);
    const stores = ["first", "second"];

    it("is copied in place, and again after a copy is lost", async () => {
      const subject = newSubject();
      await subject.up({ ...ADMIN, location, deactivated: true });
      await assert.rejects(
        subject.preview({ ...ADMIN, location, deactivated: true, stores }),
        /stores: .*only an active image/,
      );
      await assert.rejects(
        subject.preview({ ...ADMIN, location, stores: ["third"] }),
        /has no store "third"/,
      );
      assert.equal((await subject.up({ ...ADMIN, location, stores })).step, "update");
      assert.deepEqual(await storesOf(subject), stores);
      await loseCopy(subject);
      assert.equal(await subject.refresh(), "changed");
      assert.equal((await subject.preview({ ...ADMIN, location, stores })).step, "update");
      assert.deepEqual(await storesOf(subject), ["first"]);
      await subject.up({ ...ADMIN, location, stores });
      assert.deepEqual(await storesOf(subject), stores);
    });

    it("is replaced where policy forbids copying, but never for a copy that was lost", async () => {
      const subject = newSubject();
      await subject.up({ location });
      assert.equal((await subject.up({ location, stores })).step, "replace");
      assert.match(subject.warnings, /does not let you use copy-image/);
      await loseCopy(subject);
      await subject.refresh();
      assert.equal((await subject.preview({ location, stores })).step, "same");
      assert.match(subject.warnings, /^stores was changed outside Pulumi[^\n]*$/);
    });
  });

  it("is not replaced when it loses its data", async () => {
    const subject = newSubject();
    await subject.up({ location });
    const emptied = async (call: string, forward) =>
      call === "GET /v2/images/*"
        ? ([200, { ...(await forward())[1], status: "queued" }] as [number, object])
        : undefined;
    await behindProxy(emptied, () => subject.refresh());
    assert.match(subject.warnings, /status has become queued.*--replace/);
    assert.equal((await subject.preview({ location })).step, "same");
  });

  it("is found as the newest by name, tag or property", async () => {
    const [name, tag] = [uniqueName("n"), uniqueName("t")];
    const made: string[] = [];
    const properties = { limit: tag };
    const images = [
      { name, tags: [tag, "both"], properties },
      { name, properties },
      { tags: [tag] },
      { properties: { ...properties, base_image_ref: randomUUID() } },
      { name, tags: [tag], properties, hidden: true },
      { name, tags: [tag], properties, deactivated: true },
      { name, tags: [tag], properties, ...OTHER, visibility: "community" },
    ];
    for (const args of images) {
      const subject = newSubject();
      await subject.up({ location, ...args });
      made.push(subject.id);
    }
    const finder = new Subject({ get: (resource, _, filter) => GlanceImportedImage.find(resource, filter) });
    const found = async (filter) => made.indexOf((await finder.get("", filter)).id);
    const cases: [object, number][] = [
      [{ name }, 1],
      [{ tags: [tag] }, 2],
      [{ properties }, 1],
      [{ tags: [tag, "both"] }, 0],
      [{ name, tags: [tag] }, 0],
      [{ name, visibility: "community", owner: other }, 6],
    ];
    for (const [filter, index] of cases) assert.equal(await found(filter), index, JSON.stringify(filter));
    await assert.rejects(found({ name, tags: ["none"] }), /find: no active image .* and the tag "none"/);
    await assert.rejects(found({ name, tag }), /tag: is not a known input. Did you mean "tags"/);
    await assert.rejects(found({}), /find: give a name, tags or properties/);
  });
});
