import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { must, show } from "../../support/openstack";
import { labSetting, uniqueName } from "../../support/scratch";
import { unknown } from "../../support/subject";
import { assertNoTrace } from "../../support/wire";
import { fixtures, held, pageAt, small } from "./containers";

const image = labSetting("LAB_PRIVATE_IMAGE");
const [domain, ...path] = image.split("/");
const login = {
  domain,
  username: labSetting("LAB_REGISTRY_USERNAME"),
  password: labSetting("LAB_REGISTRY_PASSWORD"),
};

const entriesOf = async (username: string) =>
  (await must("container", "GET", `/registries?username=${username}`)).registries;

describe("a ZunContainer's registry", () => {
  const make = fixtures();

  describe("given as a login", () => {
    const subject = make.subject();
    const args = { ...small, image: path.join("/"), registry: login };

    it("pulls an image that needs it, and keeps the password secret", async () => {
      await subject.up(args);
      assert.match(await pageAt(subject.outputs.ipAddress), /Hello/);
      assert.equal(await subject.refresh(), "same");
      assertNoTrace(login.password, subject.transcript);
    });

    it("replaces the container only for another registry", async () => {
      const stepFor = async (registry) => (await subject.preview({ ...args, registry })).step;
      assert.equal(await stepFor({ ...login, password: unknown() }), "update");
      for (const registry of [
        { ...login, domain: "localhost:1" },
        { ...login, domain: unknown() },
        undefined,
      ])
        assert.equal(await stepFor(registry), "replace");
    });

    it("changes in place, and goes with the container", async () => {
      const [{ id }, username] = [subject, uniqueName("user")];
      await subject.up({ ...args, registry: { ...login, username } });
      assert.deepEqual(
        (await entriesOf(username)).map(({ uuid }) => uuid),
        [(await held(id)).registry_id],
      );
      await subject.destroy();
      assert.deepEqual(await entriesOf(username), []);
    });
  });

  it("is left alone when it is given by name", async () => {
    const [subject, name] = [make.subject(), uniqueName("registry")];
    const args = { ...small, image, registry: name, running: false };
    await assert.rejects(subject.preview(args), /registry: Zun has no registry with the name or id/);
    const { registry } = await must("container", "POST", "/registries", { registry: { name, ...login } });
    await subject.up(args);
    assert.equal((await held(subject.id)).registry_id, registry.uuid);
    await subject.destroy();
    assert.ok(await show("container", `/registries/${registry.uuid}`));
    await must("container", "DELETE", `/registries/${registry.uuid}`);
  });

  it("is made once through a lost reply and a crash, and is not left by a create that fails", async () => {
    const [subject, username] = [make.subject(), uniqueName("user")];
    const args = { ...small, image, registry: { ...login, username } };
    let lost = 0;
    await behindProxy(
      async (call, forward) => {
        if (call !== "POST /v1/registries" || lost++ > 0) return undefined;
        await forward();
        return "drop";
      },
      () => assert.rejects(subject.up({ ...args, cpu: 9999 }), /answered 400.*cpu/),
    );
    assert.deepEqual([lost, await entriesOf(username)], [1, []]);

    await subject.crash(args);
    await assert.rejects(subject.up(args), /The image \S+ could not be pulled.*registry if it needs a login/);
    assert.equal((await entriesOf(username)).length, 1);
    await subject.destroy();
    assert.deepEqual(await entriesOf(username), []);
    assertNoTrace(login.password, subject.transcript);
  });
});
