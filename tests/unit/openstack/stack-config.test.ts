import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { ZunContainer } from "../../../sdk/zun/container";
import { registrationsOf } from "../../support/program";
import { revealed } from "../../support/wire";

async function sent(args: () => object, settings: Record<string, string>, secrets: string[] = []) {
  const config = Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [`openstack:${key}`, value]),
  );
  const secretConfig = secrets.map((key) => `openstack:${key}`);
  const [{ inputs }] = await registrationsOf(() => new ZunContainer("c", { image: "nginx", ...args() }), {
    config,
    secretConfig,
  });
  const { cloud, region, __meta } = revealed(inputs);
  return { cloud, region, secrets: __meta.secrets };
}

const STACK = {
  authUrl: "https://one.invalid",
  userName: "ann",
  password: "pw",
  tenantId: "p1",
  region: "north",
};
const SETTINGS = { authUrl: "https://one.invalid", username: "ann", password: "pw" };

describe("the stack's openstack:* configuration", () => {
  it("leaves the choice to the environment when there is none", async () => {
    assert.deepEqual(await sent(() => ({}), {}), { cloud: undefined, region: undefined, secrets: undefined });
  });

  it("is read under the names of @pulumi/openstack, with each secret at its own path", async () => {
    const more = {
      insecure: "true",
      cacertFile: "ca.pem",
      endpointType: "internal",
      endpointOverrides: '{"volumev3":"https://v.invalid"}',
    };
    assert.deepEqual(await sent(() => ({}), { ...STACK, ...more }, ["userName"]), {
      cloud: {
        ...SETTINGS,
        projectId: "p1",
        insecure: true,
        caCert: "ca.pem",
        interface: "internal",
        endpointOverrides: { volumev3: "https://v.invalid" },
      },
      region: "north",
      secrets: [["cloud", "username"]],
    });
  });

  it("passes a cloud's name on as nothing more", async () => {
    assert.equal((await sent(() => ({}), { cloud: "prod" })).cloud, "prod");
  });

  it("gives way to the resource's own settings and region", async () => {
    const { cloud, region } = await sent(() => ({ cloud: { projectName: "other" }, region: "south" }), STACK);
    assert.deepEqual([cloud, region], [{ ...SETTINGS, projectName: "other" }, "south"]);
  });

  it("gives nothing to a resource in another cloud", async () => {
    for (const cloud of ["other", { authUrl: "https://two.invalid" }]) {
      assert.deepEqual(await sent(() => ({ cloud }), STACK), {
        cloud,
        region: undefined,
        secrets: undefined,
      });
    }
  });

  it("gives only its region to a named cloud, if it names none itself", async () => {
    const { cloud, region } = await sent(() => ({ cloud: "other" }), { region: "north", password: "pw" });
    assert.deepEqual([cloud, region], ["other", "north"]);
  });

  it("lies beneath a cloud that is an output too", async () => {
    const { cloud } = await sent(() => ({ cloud: pulumi.output("prod") }), {
      cloud: "prod",
      region: "north",
    });
    assert.deepEqual(cloud, { name: "prod", region: "north" });
  });
});
