import assert from "node:assert/strict";
import { GlanceImportedImage } from "../../../sdk";
import { digestOf, rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { must, show } from "../../support/openstack";
import { glance } from "../../support/salt";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";

const ADMIN = { cloud: "lab-admin" };

describe("a Glance pillar in the lab", () => {
  const server = useImageServer();
  useEmptyCache();
  const bytes = rawImage();
  const subjects: Subject[] = [];
  const subject = () => subjects[subjects.push(new Subject(GlanceImportedImage)) - 1];
  const imagesOf = (image, options?) =>
    glance({ glance: { client: { identity: { "lab-admin": { image } } } } }, options).images;
  after(() => Promise.all(subjects.map((one) => one.destroy())));

  it("makes a public image in the profile's cloud", async () => {
    const name = uniqueName("pillar");
    const checksum = digestOf(bytes, "md5");
    const image = { name, location: server.publish(bytes).url, checksum, tags: ["salt"], wait_timeout: 120 };
    const { args, opts } = imagesOf({ image })[name];
    const made = subject();
    await made.up(args, opts);
    const actual = await show("image", `/images/${made.id}`, ADMIN);
    assert.deepEqual(
      [
        actual.name,
        actual.status,
        actual.visibility,
        actual.disk_format,
        actual.container_format,
        actual.tags,
        actual.checksum,
      ],
      [name, "active", "public", "raw", "bare", ["salt"], checksum],
    );
    assert.equal((await made.preview(args, opts)).step, "same");
  });

  it("imports the image that exists without fetching it, and makes the one that does not", async () => {
    const [old, fresh] = [uniqueName("old"), uniqueName("fresh")];
    const asTheFormula = { name: old, visibility: "public", disk_format: "raw", container_format: "bare" };
    const { id } = await must("image", "POST", "/images", asTheFormula, ADMIN);
    await must("image", "PUT", `/images/${id}/file`, bytes, ADMIN);
    const [oldFile, freshFile] = [server.publish(bytes), server.publish(bytes)];
    const pillar = { [old]: { location: oldFile.url }, [fresh]: { location: freshFile.url } };
    const images = imagesOf(pillar, { importExisting: true });
    const [imported, made] = [subject(), subject()];

    await imported.up(images[old].args, images[old].opts);
    await made.up(images[fresh].args, images[fresh].opts);
    assert.deepEqual([imported.id, oldFile.requests], [id, []]);
    assert.equal((await show("image", `/images/${made.id}`, ADMIN)).name, fresh);

    const { args, opts } = imagesOf(pillar)[old];
    await imported.up(args, opts);
    assert.equal(imported.id, id);
  });
});
