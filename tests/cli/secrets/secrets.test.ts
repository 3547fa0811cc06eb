import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { useGlance } from "../../lab/glance/glance";
import { newSubnet } from "../../lab/libvirt/networks";
import { filesystem } from "../../lab/seed/disks";
import { CliStack } from "../../support/cli";
import { digestOf, rawImage } from "../../support/images";
import { fetchInTime, labSettings, login } from "../../support/openstack";
import { scratchFolder, uniqueName } from "../../support/scratch";
import { until } from "../../support/wait";
import { assertNoTrace } from "../../support/wire";
import { filesIn, watchArguments } from "./traces";

async function keystone(token: string, method: string, path: string, body?: object) {
  const headers = { "x-auth-token": token, "content-type": "application/json" };
  const reply = await fetchInTime(labSettings().authUrl + path, {
    method,
    headers,
    body: JSON.stringify(body),
  });
  assert.ok(reply.ok, `Keystone answered ${reply.status} to ${method} ${path}`);
  return {
    token: reply.headers.get("x-subject-token")!,
    ...(reply.status !== 204 && { body: await reply.json() }),
  };
}

/** A member of the lab's project whose password and application credential are both `secret`. */
async function memberWith(secret: string) {
  const [{ token: admin }, { projectId }] = await Promise.all([login("lab-admin"), login()]);
  const { authUrl } = labSettings();
  const made = await keystone(admin, "POST", "/users", {
    user: { name: uniqueName("user"), password: secret },
  });
  const userId = made.body.user.id;
  const [role] = (await keystone(admin, "GET", "/roles?name=member")).body.roles;
  await keystone(admin, "PUT", `/projects/${projectId}/users/${userId}/roles/${role.id}`);
  const identity = { methods: ["password"], password: { user: { id: userId, password: secret } } };
  const auth = { identity, scope: { project: { id: projectId } } };
  const { token } = await keystone("", "POST", "/auth/tokens", { auth });
  const { body } = await keystone(token, "POST", `/users/${userId}/application_credentials`, {
    application_credential: { name: "secrets", secret, roles: [{ id: role.id }] },
  });
  const applicationCredentialId = body.application_credential.id;
  return {
    logins: {
      password: { authUrl, projectId, userId, password: secret },
      token: { authUrl, projectId, token },
      applicationCredential: { authUrl, applicationCredentialId, applicationCredentialSecret: secret },
    },
    async remove() {
      // On SQLite, a credential that goes with its user leaves rows that the next one to be made collides with.
      await keystone(admin, "DELETE", `/users/${userId}/application_credentials/${applicationCredentialId}`);
      await keystone(admin, "DELETE", `/users/${userId}`);
    },
  };
}

describe("a stack with every resource, and a secret wherever one fits", () => {
  const { publish } = useGlance();
  const marker = uniqueName("hush-hush");
  let member: Awaited<ReturnType<typeof memberWith>>;
  let leftOver: CliStack | undefined;

  before(async () => (member = await memberWith(marker)));
  after(async () => {
    await leftOver?.destroy();
    await member?.remove();
  });

  it("shows none in state, output, arguments or files, from the first preview to the destroy", async function () {
    this.timeout(15 * 60_000);
    const image = rawImage(2 ** 20);
    const plain = publish(image, marker);
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const given = {
      marker,
      name: uniqueName("all"),
      logins: member.logins,
      urls: {
        plain,
        signedSums: `${publish(digestOf(image, "sha512"))}?signature=${marker}`,
        withPassword: publish(rawImage(2 ** 20)).replace("//", `//user:${marker}@`),
      },
      minionKey: privateKey.export({ type: "pkcs1", format: "pem" }).toString(),
      vncPassword: `~${randomBytes(5).toString("base64url")}`,
      cidr: `${newSubnet()}.0/24`,
      rootDisk: filesystem("mkfs.ext4"),
    };
    const own = {
      TMPDIR: scratchFolder(),
      PULUMI_PRIVATE_CLOUD_JOURNAL_DIR: scratchFolder(),
      PULUMI_PRIVATE_CLOUD_CACHE_DIR: scratchFolder(),
    };
    const { authUrl, projectId, userId } = member.logins.password;
    const auth = { auth_url: authUrl, project_id: projectId, user_id: userId, password: marker };
    const clouds = join(scratchFolder(), "clouds.yaml");
    writeFileSync(clouds, JSON.stringify({ clouds: { marked: { auth } } }));
    const stack = await CliStack.of(
      { "index.js": readFileSync(join(__dirname, "../../fixtures/secrets-program.js"), "utf8") },
      { env: { ...own, GIVEN: JSON.stringify(given), OS_CLIENT_CONFIG_FILE: clouds, OS_CLOUD: undefined } },
    );
    const settings = Object.entries({ authUrl, tenantId: projectId, userId });
    const plainSettings = settings.map(([key, value]) => `--plaintext=openstack:${key}=${value}`);
    await stack.pulumi("config", "set-all", ...plainSettings, `--secret=openstack:password=${marker}`);
    const commandLines = watchArguments(stack);
    const backEnd = fileURLToPath(stack.env.PULUMI_BACKEND_URL!);

    async function run(stage: string, command: () => Promise<string>) {
      stack.env.STAGE = stage;
      const printed = await command();
      // A process that outlives the CLI may still be removing its files.
      await until(`the processes of the ${stage} have ended`, () => stack.processes().length === 0);
      const files = [backEnd, stack.folder, ...Object.values(own)].flatMap(filesIn);
      for (const text of [stack.transcript, commandLines(), ...files]) {
        for (const secret of [marker, given.logins.token.token, given.minionKey.split("\n")[5]]) {
          assertNoTrace(secret, text);
        }
        // At 8 characters its base64 would turn up in ciphertext by chance.
        assert.ok(!text.includes(given.vncPassword), `the VNC password shows after the ${stage}`);
      }
      return printed;
    }

    assert.match(await run("preview", () => stack.preview("--diff")), /\+ 10 to create/);
    assert.match(await run("bad input", () => stack.failing("preview", "--diff")), /has a problem/);
    leftOver = stack;
    await run("up", () => stack.up("--diff"));
    assert.match(filesIn(join(backEnd, ".pulumi", "stacks")).join(), /"ciphertext"/);
    const failure = await run("failing update", () =>
      stack.failing("up", "--yes", "--skip-preview", "--diff"),
    );
    assert.match(failure, /resources\.number.*\[secret\]/);
    await run("refresh", () => stack.refresh("--diff"));
    const replacing = () => stack.up("--diff", "--replace", "urn:pulumi:**/private-cloud:**");
    assert.match(await run("replace", replacing), /\+-9 replaced/);
    await run("destroy", () => stack.destroy("--diff"));
    leftOver = undefined;

    // The search did reach what it is meant to.
    assert.match(commandLines(), /cmd\/dynamic-provider/);
    assert.match(commandLines(), /debugfs/);
    for (const kept of ["history", "backups"]) {
      assert.match(filesIn(join(backEnd, ".pulumi", kept)).join(), /"ciphertext"/);
    }
    assert.match(filesIn(own.PULUMI_PRIVATE_CLOUD_CACHE_DIR).join(), /\.image\n/);
  });
});
