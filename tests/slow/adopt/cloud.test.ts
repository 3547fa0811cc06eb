import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { join as shellWords } from "shlex";
import { parse } from "yaml";
import { NovaServer } from "../../../sdk";
import { outputOf } from "../../support/child-process";
import { CliStack } from "../../support/cli";
import { assertImportsCleanly, commandLine, jsonFrom, TYPESCRIPT_PROJECT } from "../../support/command-line";
import { HEADER, SCRIPT, writeTree } from "../../support/heat-tree";
import { BASE } from "../../support/nova";
import { labAuth, must } from "../../support/openstack";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { until } from "../../support/wait";
import { assertNoTrace } from "../../support/wire";

const ODD = 'a "b" `c` ${d} \\ é */ \u202e </script>';
const SECRETS = ["hush-env", "hush-command", "hush-metadata", "hush-parameter", "hush-template"];

/** One start of the client, which takes seconds, for all of them. */
async function openstack(...commands: string[][]) {
  const script = `import sys, json; from openstackclient import shell
for words in json.load(sys.stdin): assert shell.OpenStackShell().run(words) == 0, words`;
  const child = spawn(labSetting("LAB_PYTHON"), ["-c", script]);
  child.stdin.end(JSON.stringify(commands));
  const { status, stderr } = await outputOf(child, 540);
  assert.equal(status, 0, `${commands.map(shellWords).join("\n")}\n${stderr}`);
}

const tree = writeTree({
  "app/app.yaml": `${HEADER}description: ${JSON.stringify(ODD)}
parameters:
  name: {type: string}
  ratio: {type: string, default: 1.0}
  db_password: {type: string}
  masked: {type: string, hidden: true}
resources:
  child: {type: lib/child.yaml}
  mapped: {type: My::Thing}
  server:
    type: OS::Nova::Server
    properties:
      name: {get_param: name}
      flavor: tiny
      image: base
      networks: [{network: private}]
      user_data: |
        #!/bin/sh
        echo "yes: \`date\` \${HOME}"
`,
  "app/lib/child.yaml": `${HEADER}resources:\n  it: {type: OS::Heat::Value, properties: {value: {get_file: ../run.sh}}}\n`,
  "app/other/child.yaml": `${HEADER}resources:\n  it: {type: OS::Heat::Value, properties: {value: "on"}}\n`,
  "app/run.sh": SCRIPT,
  "app/env.yaml": "resource_registry: {My::Thing: other/child.yaml}\nparameter_defaults: {unused: 3}\n",
  "careless.yaml": `${HEADER}resources:\n  it: {type: OS::Heat::Value, properties: {value: "PASSWORD=hush-template"}}\n`,
  disk: "data",
});

describe("adopt, in a cloud that the openstack client filled", () => {
  const prefix = uniqueName("adopt");
  const named = (name: string) => `${prefix}-${name}`;
  const filter = ["adopt", "--cloud", "lab", "--name", `${prefix}*`];
  const ours = new Subject(NovaServer, named("ours"));
  let stack: CliStack, report, program: string, address: string;

  const listed = async (type: string, path: string, key: string) =>
    (await must(type, "GET", path))[key].filter((one) => (one.name ?? one.stack_name)?.startsWith(prefix));
  const containers = () => listed("container", "/containers", "containers");
  async function everything() {
    return [
      await listed("image", "/images?limit=1000", "images"),
      await listed("orchestration", "/stacks", "stacks"),
      await listed("compute", "/servers/detail", "servers"),
      // Zun rewrites these two whenever it asks Docker.
      (await containers()).map(({ status_detail, updated_at, ...rest }) => rest),
    ];
  }

  before(async () => {
    const { networks } = await must("network", "GET", "/networks?name=public");
    const floatingip = { floating_network_id: networks[0].id };
    address = (await must("network", "POST", "/floatingips", { floatingip })).floatingip.floating_ip_address;
    const container = ["--net", "network=private", "--cpu", "0.1", "--memory", "16"];
    const image = labSetting("LAB_CONTAINER_IMAGE");
    const parameters = [`name=${named("owned")}`, "db_password=hush-parameter", "masked=x"];
    await openstack(
      ["security", "group", "create", named("group")],
      ["volume", "create", "--size=1", named("volume")],
      ["port", "create", "--network=isolated", named("port")],
      [
        "image",
        "create",
        `--file=${tree}/disk`,
        "--tag=lts",
        `--property=description=${ODD}\nmore`,
        "--min-ram=8",
        named("image"),
      ],
      [
        "stack",
        "create",
        "--wait",
        "-t",
        `${tree}/app/app.yaml`,
        "-e",
        `${tree}/app/env.yaml`,
        "--tags=a,b",
        ...parameters.map((one) => `--parameter=${one}`),
        named("app"),
      ],
      ["stack", "create", "--wait", "-t", `${tree}/careless.yaml`, "--timeout=5", named("careless")],
      [
        "server",
        "create",
        "--wait",
        "--flavor=tiny",
        `--image=${named("image")}`,
        "--network=private",
        `--port=${named("port")}`,
        `--security-group=${named("group")}`,
        "--property=role=web",
        "--property=api_token=hush-metadata",
        named("web"),
      ],
      ["server", "add", "volume", named("web"), named("volume")],
      ["server", "add", "floating", "ip", named("web"), address],
      [
        "server",
        "create",
        "--wait",
        "--flavor=small",
        "--image=base",
        "--boot-from-volume=1",
        "--network=private",
        "--use-config-drive",
        named("a 'b' ${c} é"),
      ],
      [
        "appcontainer",
        "run",
        "--wait",
        `--name=${named("db")}`,
        ...container,
        "--environment=DB=hush-env",
        "--label=tier=data",
        "--restart=always",
        image,
      ],
      [
        "appcontainer",
        "create",
        "--wait",
        `--name=${named("job")}`,
        ...container,
        "--",
        image,
        "echo",
        "--token",
        "hush-command",
      ],
    );
    await ours.up(BASE);

    stack = await CliStack.of(TYPESCRIPT_PROJECT);
    report = await jsonFrom([...filter, "--out", stack.folder, "--stack", stack.name], 0, stack);
    program = readFileSync(join(stack.folder, "index.ts"), "utf8");
  });

  after(async () => {
    await ours.destroy();
    const servers = (await listed("compute", "/servers/detail", "servers")).filter(
      ({ name }) => name !== named("owned"),
    );
    const volumes = servers.flatMap((server) =>
      server["os-extended-volumes:volumes_attached"].map(({ id }) => id),
    );
    for (const { uuid } of await containers())
      await must("container", "DELETE", `/containers/${uuid}?stop=true`);
    await openstack(
      ["floating", "ip", "delete", address],
      ["server", "delete", "--wait", ...servers.map(({ id }) => id)],
      ["stack", "delete", "--yes", "--wait", named("app"), named("careless")],
      ["image", "delete", named("image")],
      ["port", "delete", named("port")],
      ["security", "group", "delete", named("group")],
      ["volume", "delete", ...volumes],
    );
    await until("the containers have gone", async () => (await containers()).length === 0);
  });

  it("counts what a stack owns and what is ours, and takes the rest", () => {
    assert.deepEqual(report.leftOut, { marked: 1, ownedByStacks: 1 });
    assert.deepEqual(report.unmanaged, []);
    const kinds = report.adopted.map(({ kind }) => kind);
    assert.deepEqual(kinds, ["image", "stack", "stack", "container", "container", "server", "server"]);
    const parts = report.adopted.flatMap(({ unmanaged }) => unmanaged).join("\n");
    assert.match(parts, /^the parameter masked, which Heat hides\nthe volume \S+ that it boots from$/);
  });

  it("states what the objects have, and has the server refer to its image", () => {
    assert.match(program, /networks: \[\{ network: "private" \}, \{ port: /);
    assert.match(program, /image: adopt\w+Image\.id/);
    for (const text of [address, named("volume"), named("port"), named("group"), "lts", "tier", "always"])
      assert.ok(program.includes(text), text);
  });

  it("writes a stack's files beside the program, as YAML and byte for byte", () => {
    const folder = join(stack.folder, named("app"));
    assert.deepEqual(readdirSync(folder).sort(), ["child-2.yaml", "child.yaml", "run.sh", "template.yaml"]);
    assert.equal(readFileSync(join(folder, "run.sh"), "utf8"), SCRIPT);
    const template = readFileSync(join(folder, "template.yaml"), "utf8");
    assert.match(template, /default: 1\.0\n[^]*user_data: \|/);
    assert.equal(parse(template).description, ODD);
  });

  it("puts no secret in a file or in the report", () => {
    const files = readdirSync(stack.folder, { recursive: false, withFileTypes: true }).filter((one) =>
      one.isFile(),
    );
    const written = files.map(({ name }) => readFileSync(join(stack.folder, name), "utf8")).join();
    assert.ok(!readdirSync(stack.folder).includes(named("careless")));
    for (const secret of SECRETS) assertNoTrace(secret, written + JSON.stringify(report));
  });

  it("overwrites neither the program nor the configuration", async () => {
    const again = await commandLine([...filter, "--out", stack.folder]);
    assert.deepEqual([again.status, /index\.ts would be overwritten/.test(again.stderr)], [1, true]);
    const secrets = await commandLine([...filter, "--kind", "container", "--stack", stack.name], {
      ...stack,
      cwd: stack.folder,
    });
    assert.deepEqual([secrets.status, secrets.stdout, /already has/.test(secrets.stderr)], [1, "", true]);
  });

  it("writes a program whose import changes nothing, and that then shows nothing", async () => {
    await assertImportsCleanly(stack, program, everything);
    const shown = stack.transcript + (await stack.exported());
    for (const secret of SECRETS) assertNoTrace(secret, shown);
  });

  it("finds the same in the cloud of an openrc file", async () => {
    const variables = Object.entries(labAuth()).map(([name, value]) => [`OS_${name.toUpperCase()}`, value]);
    const env = { ...Object.fromEntries(variables), OS_REGION_NAME: "RegionOne", OS_CLOUD: undefined };
    const found = await jsonFrom(["adopt", "--cloud", "envvars", "--name", `${prefix}*`], 0, { env });
    assert.deepEqual(
      found.adopted.map(({ name }) => name),
      report.adopted.map(({ name }) => name),
    );
    assert.doesNotMatch(found.program, /cloud:/);
  });

  it("prints a program with the templates in it, which imports too", async () => {
    const other = await CliStack.of(TYPESCRIPT_PROJECT);
    const { stdout } = await commandLine([...filter, "--kind", "stack", "--stack", other.name], {
      env: other.env,
      cwd: other.folder,
    });
    other.write({ "index.ts": stdout });
    await other.up();
    assert.equal(Object.keys(await other.resources()).length, 2);
  });
});
