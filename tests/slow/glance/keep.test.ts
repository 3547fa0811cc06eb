import assert from "node:assert/strict";
import { ADMIN, assertHolds, imageOf, membersOf } from "../../lab/glance/glance";
import { useTracking } from "../../lab/glance/tracking";
import { behindProxy } from "../../support/behind-proxy";
import { rawImage } from "../../support/images";
import { Project } from "../../support/nova";
import { login, must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { until } from "../../support/wait";

describe("tracking a Glance image", () => {
  const { publish, newSubject, tracking } = useTracking();
  const [project, otherProject] = [new Project(), new Project("lab-other")];
  afterEach(() => Promise.all([project.clear(), otherProject.clear()]));

  async function serverFrom(imageRef: string, owner = project) {
    const { flavors } = await owner.call("compute", "GET", "/flavors");
    const flavorRef = flavors.find(({ name }) => name === "tiny").id;
    const body = { server: { name: uniqueName("user"), imageRef, flavorRef, networks: "none" } };
    const { server } = await owner.call("compute", "POST", "/servers", body, {
      "openstack-api-version": "compute 2.37",
    });
    owner.later(() => owner.removeServer(server.id));
    await until("the server is active", async () => (await owner.server(server.id)).status === "ACTIVE");
    return server.id;
  }

  async function volumeFrom(imageRef: string) {
    const { volume } = await project.call("volume", "POST", "/volumes", { volume: { size: 1, imageRef } });
    project.later(async () => {
      await project.call("volume", "DELETE", `/volumes/${volume.id}`);
      await until("the volume has gone", async () => !(await project.volume(volume.id)));
    });
    await until("the volume is ready", async () => (await project.volume(volume.id)).status === "available");
    return volume.id;
  }

  it("deletes no image that a server or a volume uses", async () => {
    const { subject, next, assertLeft } = tracking({});
    const first = await next();
    const server = await serverFrom(first);
    const second = await next();
    const volume = await volumeFrom(second);
    const third = await next();
    assert.match(subject.warnings, new RegExp(`stays, hidden: it is in use by the volume ${volume}`));
    await assert.rejects(
      subject.destroy(),
      new RegExp(`the volume ${volume}.*the server ${server}. Nothing was deleted`),
    );
    await assertLeft(first, second, third);

    await project.act(server, { rebuild: { imageRef: first } });
    await until("the server is rebuilt", async () => (await project.server(server)).status === "ACTIVE");
    await project.clear();
    await assertLeft(await next());
  });

  it("leaves what other projects may use, unless an administrator sees that none does", async () => {
    const members = [(await login("lab-other")).projectId];
    const { subject, args, next, assertLeft } = tracking({ members });
    const [first, second] = [await next(), await next()];
    assert.match(subject.warnings, /stays, hidden: other projects can use it/);
    await assertLeft(first, second);
    await subject.up({ ...args, members: [] });
    assert.deepEqual(await membersOf(first), {});

    const admins = tracking({ ...ADMIN, members });
    const used = await admins.next();
    await serverFrom(used, otherProject);
    await admins.next();
    await admins.assertLeft(used, await admins.next());
  });

  it("takes no copy of an image, and no image of a stack with the same URN, for its own", async () => {
    const { subject, args, next, assertLeft } = tracking({ keep: 1 });
    const [first] = [await next(), await next()];
    const labelsOf = async (id: string) =>
      Object.fromEntries(Object.entries(await imageOf(id)).filter(([key]) => key.startsWith("pulumi_")));
    const others: string[] = [];
    for (const id of [first, subject.id])
      others.push((await project.makeImage(subject.name, await labelsOf(id))).id);
    const twin = newSubject(subject.name);
    await twin.up(args);
    await subject.destroy();
    await assertLeft(twin.id, ...others);
  });

  it("loses no image to a replacement that fails", async () => {
    const { subject, file, args, release, next, assertLeft } = tracking({ keep: 2 });
    const [first, second] = [await next(), await next()];
    release();
    publish(rawImage(), file);
    await assert.rejects(subject.up(args), /does not match its checksum/);
    assert.equal((await imageOf(second)).os_hidden, false);
    await behindProxy(
      (call) => (call === "PUT /v2/images/*/file" ? [413, { message: "Over quota" }] : undefined),
      () => assert.rejects(next(), /no room/),
    );
    await assertLeft(first, second, subject.id);
    await assertLeft(first, second, await next());
  });

  it("takes over a killed run's image, and fetches again if the publisher has moved on since", async () => {
    const { subject, args, release, next, assertLeft } = tracking({ keep: 1 }, "sha512");
    const first = await next();
    release();
    await subject.loseResult(args);
    const { bytes } = release();
    await subject.up(args);
    await assertHolds(subject.id, bytes);
    await assertLeft(first, subject.id);
  });

  it("keeps the old image when a later run knows the new one only by its label", async () => {
    const { subject, args, release, next, assertLeft } = tracking({ keep: 1 });
    await next();
    const second = await next();
    const { outputs } = subject;
    release();
    await behindProxy(
      (call) =>
        call === "GET /v2/images" && subject.id !== second ? [400, { message: "Not now" }] : undefined,
      () => assert.rejects(subject.up(args), /Not now/),
    );
    const later = newSubject();
    later.state = { id: second, inputs: {}, outputs };
    await later.destroy();
    await assertLeft(second, subject.id);
  });

  it("stays while it is protected, and follows once it is not", async () => {
    const { subject, args, next, assertLeft } = tracking({});
    const first = await next({ protected: true });
    assert.equal(await next({ protected: true }), first);
    assert.match(subject.warnings, /There is a new image, but this one is protected/);
    assert.deepEqual([(await subject.up(args)).step, (await subject.up(args)).step], ["update", "replace"]);
    await assertLeft(subject.id);
  });

  it("says what is left when the current image has vanished", async () => {
    const { subject, next } = tracking({ keep: 1 });
    const first = await next();
    project.deleteLater("image", `/images/${first}`);
    await must("image", "DELETE", `/images/${await next()}`);
    assert.equal(await subject.refresh(), "gone");
    assert.match(subject.warnings, new RegExp(`nothing manages the hidden ones.*${first}`));
  });
});
