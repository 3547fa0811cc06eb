import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { GlanceImportedImage } from "../../../sdk";
import { behindProxy } from "../../support/behind-proxy";
import { digestOf, localFile, rawImage, useImageServer } from "../../support/images";
import { login, must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { ADMIN, assertHolds, idsNamed, imageOf, patch, useGlance } from "./glance";

describe("a Glance image", () => {
  const { publish, pathOf, urlOf, newSubject } = useGlance();
  const outsider = useImageServer();
  const bytes = rawImage();
  let location: string;
  before(() => (location = publish(bytes)));

  describe("is refused in the preview", () => {
    const qcow2 = Buffer.from(bytes).fill("QFI\xfb\0\0\0\x03", 0, 8, "latin1");
    const cases: Record<string, () => [object, RegExp]> = {
      "with no location": () => [{ location: undefined }, /location: is required/],
      "for a URL that answers 404": () => [
        { location: urlOf("missing") },
        new RegExp(`${urlOf("missing")}: .*404`),
      ],
      "for a missing checksum file": () => [
        { checksum: urlOf("SUMS") },
        /checksum: Cannot fetch .*SUMS: .*404/,
      ],
      "for an HTML page": () => [{ location: urlOf("") }, /location: .* is an HTML or XML page/],
      "for a local file with another checksum": () => [
        { location: localFile(bytes), checksum: "0".repeat(32) },
        /checksum: .*does not match/,
      ],
      "for random bytes called qcow2": () => [
        { diskFormat: "qcow2" },
        /diskFormat: is qcow2, but .* has no qcow2 header/,
      ],
      "for a compressed qcow2 called raw": () => [
        { location: publish(gzipSync(qcow2)), importFromFormat: "raw" },
        /importFromFormat: is raw, but .* is qcow2/,
      ],
      "for a disk format that the cloud lacks": () => [
        { diskFormat: "floppy" },
        /diskFormat: .*It takes .*qcow2/,
      ],
      "for a container format that the cloud lacks": () => [
        { containerFormat: "box" },
        /containerFormat: .*It takes .*bare/,
      ],
      "for a store that the cloud lacks": () => [
        { stores: ["first", "third"] },
        /stores\[1\]: .*Choose from first, second/,
      ],
      "for a task with a local file": () => [
        { method: "task", location: localFile(bytes) },
        /only http and https/,
      ],
      "for a web-download that would stay compressed": () => [
        { method: "web-download", location: publish(gzipSync(bytes)) },
        /still compressed/,
      ],
      "for a web-download with a password": () => [
        { method: "web-download", location: location.replace("//", "//me:hush@") },
        /cannot log in/,
      ],
      "for an upload to two stores": () => [
        { method: "upload", stores: ["first", "second"] },
        /only one store/,
      ],
      "for characters that Glance does not store": () => [
        { name: "🐧", tags: ["🐧"], properties: { mascot: "🐧" } },
        /name: has an emoji[^]*tags\[0\]: has an emoji[^]*properties.mascot: has an emoji/,
      ],
      "for a property that is one of Glance's fields": () => [
        { properties: { owner: "x" } },
        /properties.owner: is a reserved name/,
      ],
    };
    for (const [name, make] of Object.entries(cases)) {
      it(name, async () => {
        const [args, reason] = make();
        await assert.rejects(newSubject().preview({ location, ...args }), reason);
      });
    }
  });

  it("can come from a URL that only the cloud reaches", async () => {
    const subject = newSubject();
    const args = {
      location: publish(bytes, "inside"),
      method: "web-download",
      diskFormat: "raw",
      checksum: digestOf(bytes),
    };
    await behindProxy(
      (call) => (call.endsWith("/inside") ? "drop" : undefined),
      () => subject.up(args),
    );
    assert.match(subject.warnings, /Leaving it to Glance/);
    await assertHolds(subject.id, bytes);
  });

  it("changes in place, and keeps the tags and properties that others added", async () => {
    const subject = newSubject();
    const odd = 'a/b~1 <"é">';
    await subject.up({
      location,
      tags: ["old", "kept"],
      properties: { old: "x", [odd]: 1 },
      visibility: "private",
      minRamMiB: 8,
    });
    const { id } = subject;
    await patch(id, [{ op: "add", path: "/theirs", value: "y" }]);
    await must("image", "PUT", `/images/${id}/tags/theirs`);
    assert.equal(await subject.refresh(), "same");

    const name = `${subject.name} <"é">`;
    const args = {
      location,
      name,
      tags: ["kept", "new"],
      properties: { [odd]: true, empty: "" },
      minDiskGiB: 3,
    };
    assert.equal((await subject.up(args)).step, "update");
    const image = await imageOf(id);
    assert.deepEqual([image.name, image.visibility, image.min_disk, image.min_ram], [name, "shared", 3, 0]);
    assert.deepEqual(image.tags.sort(), ["kept", "new", "theirs"]);
    assert.deepEqual([image.old, image[odd], image.empty, image.theirs], [undefined, "true", "", "y"]);
    assert.equal(await subject.refresh(), "same");
    const respelled = { ...args, tags: ["new", "kept", "new"], properties: { empty: "", [odd]: "true" } };
    assert.equal((await subject.preview(respelled)).step, "same");
  });

  for (const how of [{ method: "upload" }, { method: "task", ...ADMIN }]) {
    it(`is hidden when made by ${how.method}, again after drift, and not once the input is removed`, async () => {
      const subject = newSubject();
      const isHidden = async () => (await imageOf(subject.id, ADMIN)).os_hidden;
      await subject.up({ location, ...how, hidden: true });
      assert.equal(await isHidden(), true);
      await patch(subject.id, [{ op: "replace", path: "/os_hidden", value: false }], ADMIN);
      await subject.refresh();
      assert.equal((await subject.up({ location, ...how, hidden: true })).step, "update");
      assert.equal(await isHidden(), true);
      await subject.up({ location, ...how });
      assert.equal(await isHidden(), false);
    });
  }

  it("is replaced for a new source, checksum, format or store, and for nothing less", async () => {
    const subject = newSubject();
    const args = { location, checksum: digestOf(bytes) };
    await subject.up(args);
    const stepFor = async (change) => (await subject.preview({ ...args, ...change })).step;
    const replacing = [
      { checksum: digestOf(rawImage()) },
      { location: publish(bytes), checksum: undefined },
      { diskFormat: "vhd" },
      { containerFormat: "ovf" },
      { stores: ["second"] },
    ];
    for (const change of replacing) assert.equal(await stepFor(change), "replace", JSON.stringify(change));
    assert.equal(await stepFor({ checksum: `SHA256:${args.checksum.toUpperCase()}` }), "same");
    const { id } = subject;
    const stated = { diskFormat: "raw", containerFormat: "bare", importFromFormat: "raw", stores: ["first"] };
    await subject.up({ ...args, ...stated, location: publish(bytes), method: "glance-direct" });
    await subject.up(args);
    assert.deepEqual(await idsNamed(subject.name), [id]);
  });

  it("follows a local file's content, not its path or its times", async () => {
    const [subject, path, changed] = [newSubject(), localFile(bytes), rawImage()];
    await subject.up({ location: path });
    writeFileSync(path, bytes);
    assert.equal((await subject.preview({ location: path })).step, "same");
    assert.equal((await subject.preview({ location: localFile(bytes) })).step, "same");
    writeFileSync(path, changed);
    assert.equal((await subject.up({ location: path })).step, "replace");
    await assertHolds(subject.id, changed);
    rmSync(path);
    assert.equal((await subject.preview({ location: path })).step, "same");
  });

  it("reads neither its URL nor its checksum file once it exists", async () => {
    const [subject, file, sums] = [
      newSubject(),
      outsider.publish(bytes),
      outsider.publish(`${digestOf(bytes)}  disk.img`),
    ];
    const args = { location: file.url, checksum: sums.url };
    await subject.up(args);
    file.requests.length = sums.requests.length = 0;
    await subject.refresh();
    await subject.up({ ...args, tags: ["x"] });
    assert.deepEqual([file.requests, sums.requests], [[], []]);
  });

  it("stays whole when its replacement has the wrong checksum", async () => {
    const subject = newSubject();
    await subject.up({ location: publish(bytes, "changing") });
    const { id } = subject;
    writeFileSync(pathOf("changing"), rawImage());
    await assert.rejects(
      subject.up({ location: urlOf("changing"), checksum: digestOf(bytes, "md5") }),
      /does not match/,
    );
    assert.deepEqual([subject.id, await idsNamed(subject.name)], [id, [id]]);
  });

  it("is neither deleted nor replaced while it is protected", async () => {
    const subject = newSubject();
    await subject.up({ location, protected: true });
    await assert.rejects(subject.destroy(), /is protected.*Turn protection off first/);
    await assert.rejects(
      subject.preview({ location: publish(bytes) }),
      /cannot be replaced. Turn protection off first/,
    );
    assert.deepEqual(await idsNamed(subject.name), [subject.id]);
    await subject.up({ location });
    await subject.destroy();
    assert.deepEqual(await idsNamed(subject.name), []);
  });

  it("names the way out when its store will not let go of it", async () => {
    const subject = newSubject();
    await subject.up({ location });
    const message = `Image ${subject.id} could not be deleted because it is in use`;
    await behindProxy(
      (call) => (call.startsWith("DELETE") ? [409, { message }] : undefined),
      () => assert.rejects(subject.destroy(), /in use by its store.*retainOnDelete/),
    );
    assert.deepEqual(await idsNamed(subject.name), [subject.state.id]);
  });

  it("is public only for an administrator, and a member is told the way out", async () => {
    const subject = newSubject();
    await assert.rejects(
      subject.up({ location, visibility: "public" }),
      /visibility: .*policy.*Use "community"/,
    );
    await subject.up({ location, visibility: "community" });
    await assert.rejects(
      subject.up({ location, visibility: "public" }),
      /visibility: .*policy.*Use "community"/,
    );
    assert.equal((await newSubject().get(subject.outputs.name, { cloud: "lab-other" })).id, subject.id);

    const admins = newSubject();
    await admins.up({ ...ADMIN, location, visibility: "public" });
    const found = await newSubject().get(admins.outputs.name);
    assert.deepEqual([found.id, found.owner], [admins.id, (await login("lab-admin")).projectId]);
  });

  it("is found by a name that only it has, and imported with or without a location", async () => {
    const name = `in:${uniqueName("n")}, "é" & more`;
    const [subject, twin] = [newSubject(), newSubject()];
    await subject.up({ name, location, tags: ["theirs"], minRamMiB: 32 });
    await patch(subject.id, [{ op: "replace", path: "/os_hidden", value: true }]);
    assert.equal((await twin.get(name)).md5, digestOf(bytes, "md5"));
    await patch(subject.id, [{ op: "replace", path: "/os_hidden", value: false }]);

    const importer = new Subject(GlanceImportedImage);
    await assert.rejects(importer.up({ diskFormat: "qcow2" }, { import: name }), /its diskFormat is "raw"/);
    await importer.up({}, { import: name });
    await importer.up({
      location: urlOf("long-gone"),
      checksum: digestOf(bytes),
      importFromFormat: "raw",
      tags: ["ours"],
    });
    const { tags, min_ram } = await imageOf(subject.id);
    assert.deepEqual([importer.id, tags.sort(), min_ram], [subject.id, ["ours", "theirs"], 32]);

    await twin.up({ name, location });
    await assert.rejects(
      twin.get(name),
      ({ message }) => message.includes(subject.id) && message.includes(twin.id),
    );
    await assert.rejects(twin.get(uniqueName("n")), /no image has the id or name/);
  });
});
