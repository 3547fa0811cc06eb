import assert from "node:assert/strict";
import { join } from "node:path";
import { ADMIN, imageOf } from "../lab/glance/glance";
import { CliStack } from "../support/cli";
import { ask, labSettings, must } from "../support/openstack";
import { uniqueName } from "../support/scratch";
import { assertNoTrace } from "../support/wire";

const keystone = (method: string, path: string, body?: unknown) =>
  must("identity", method, path, body, ADMIN);

describe("a password in state that has been rotated", () => {
  const name = uniqueName("rotated");
  const [first, second, third] = [1, 2, 3].map(() => uniqueName("hush"));
  let userId: string, projectId: string, imageId: string;
  before(async () => {
    projectId = (await keystone("POST", "/projects", { project: { name } })).project.id;
    userId = (await keystone("POST", "/users", { user: { name, password: first } })).user.id;
    const [role] = (await keystone("GET", "/roles?name=member")).roles;
    await keystone("PUT", `/projects/${projectId}/users/${userId}/roles/${role.id}`);
  });
  after(async () => {
    if (imageId) await ask("image", "DELETE", `/images/${imageId}`, undefined, ADMIN);
    await keystone("DELETE", `/users/${userId}`);
    await keystone("DELETE", `/projects/${projectId}`);
  });

  it("is explained by refresh and destroy, and both ways on work", async () => {
    const { authUrl } = labSettings();
    const stack = await CliStack.of({
      disk: "a small image",
      "index.js": `
        const { GlanceImportedImage } = require("pulumi-private-cloud");
        const cloud = { ...${JSON.stringify({ authUrl, userId, projectId })}, password: process.env.PASSWORD };
        exports.id = new GlanceImportedImage("${name}", { cloud, location: "disk", diskFormat: "raw" }).id;`,
    });
    const usual = stack.env;
    const setEnv = (variables: object) => (stack.env = { ...usual, ...variables });
    const rotate = (password: string) => keystone("PATCH", `/users/${userId}`, { user: { password } });
    const assertExplained = async (verb: string) =>
      assert.match(
        await stack.failing(verb, "--yes", "--skip-preview"),
        /401.*came from the stack's state.*`pulumi up`.*OS_CLOUD or the OS_\* variables/s,
      );

    setEnv({ PASSWORD: first });
    await stack.up();
    imageId = (await stack.outputs()).id;

    await rotate(second);
    setEnv({ PASSWORD: second });
    await assertExplained("refresh");
    await stack.up();
    await stack.refresh();

    await rotate(third);
    await assertExplained("destroy");
    const auth = { auth_url: authUrl, user_id: userId, project_id: projectId, password: third };
    stack.write({ "rotated.yaml": JSON.stringify({ clouds: { rotated: { auth } } }) });
    setEnv({ OS_CLOUD: "rotated", OS_CLIENT_CONFIG_FILE: join(stack.folder, "rotated.yaml") });
    await stack.refresh();
    assert.equal((await imageOf(imageId, ADMIN)).status, "active");
    setEnv({ OS_CLOUD: undefined, OS_PASSWORD: third });
    await stack.destroy();
    assert.equal(await imageOf(imageId, ADMIN), undefined);
    for (const password of [first, second, third]) assertNoTrace(password, stack.transcript);
  });
});
