import assert from "node:assert/strict";
import { TIMEOUT } from "../../support/deadline";
import { ask, endpoint, must } from "../../support/openstack";
import { Front } from "../../support/front";
import { uniqueName } from "../../support/scratch";
import { fixtures, held, idsNamed, inspect, pageAt, portsOf, runInside, settled, small } from "./containers";

describe("ZunContainer", () => {
  const make = fixtures();

  describe("with every field", () => {
    const subject = make.subject(`_my db/${uniqueName("z")}`);
    const args = {
      ...small,
      imageDriver: "docker",
      command: `serve --motd "it's \\$5" '$HOME' a\\ b`,
      entrypoint: ["env", "--"],
      environment: { PORT: 8080, DEBUG: false, EMPTY: "" },
      labels: { tier: "web", replicas: 2 },
      workdir: "/srv",
      hostname: "web-1",
      restartPolicy: "on-failure:3",
      interactive: true,
      tty: true,
      autoHeal: true,
      healthcheck: { command: "wget -q localhost -O -", intervalSeconds: 5, timeoutSeconds: 2, retries: 4 },
      exposedPorts: [80, "53/udp"],
      hints: { "label:rack": 7 },
      diskGiB: 2,
      cpuPolicy: "shared",
      privileged: false,
      files: [
        { path: "/www/index.html", content: 'Grüße, "$HOME" <&>\r\n' },
        { path: "/etc/app/empty", content: "" },
      ],
    };
    before(() => subject.up(args));

    it("gives Zun each value in Zun's own form", async () => {
      const container = await held(subject.id);
      const { pulumi_nonce, pulumi_owner, ...labels } = container.labels;
      const expected = {
        status: "Running",
        image_driver: "docker",
        command: ["serve", "--motd", "it's $5", "$HOME", "a b"],
        entrypoint: ["env", "--"],
        cpu: 0.1,
        memory: "16",
        environment: { PORT: "8080", DEBUG: "false", EMPTY: "" },
        labels: { tier: "web", replicas: "2" },
        workdir: "/srv",
        hostname: "web-1",
        restart_policy: { Name: "on-failure", MaximumRetryCount: "3" },
        interactive: true,
        tty: true,
        auto_heal: true,
        healthcheck: { test: "wget -q localhost -O -", interval: 5, timeout: 2, retries: 4 },
        ports: [53, 80],
        disk: 2,
        cpu_policy: "shared",
      };
      assert.deepEqual({ ...container, labels }, { ...container, ...expected });
    });

    it("runs with its environment, limits and files, and answers on its address", async () => {
      const { id, outputs } = subject;
      assert.equal(await pageAt(outputs.ipAddress), args.files[0].content);
      assert.equal(
        await runInside(id, 'echo "$PORT $PWD $(hostname) $(wc -c </etc/app/empty)"'),
        "8080 /srv web-1 0",
      );
      const { Memory, CpuShares, StorageOpt } = (await inspect(id)).HostConfig;
      assert.deepEqual([Memory, CpuShares, StorageOpt], [16 << 20, 102, { size: "2G" }]);
    });

    it("makes a name that Zun accepts of one that it would not", async () => {
      assert.match((await held(subject.id)).name, /^my-db-z-/);
    });

    it("shows no change after a refresh, or for values that are only spelled differently", async () => {
      assert.equal(await subject.refresh(), "same");
      const respelled = {
        command: ["serve", "--motd", "it's $5", "$HOME", "a b"],
        entrypoint: "env --",
        environment: { EMPTY: "", DEBUG: "false", PORT: "8080" },
        workdir: "/srv/",
        exposedPorts: ["53/udp", "80/tcp"],
        files: args.files.toReversed(),
      };
      assert.equal((await subject.preview({ ...args, ...respelled })).step, "same");
    });

    it("is replaced for a change to what Zun cannot change in place", async () => {
      const changes = {
        image: `${small.image}0`,
        imageDriver: "glance",
        imagePullPolicy: "always",
        command: "serve",
        entrypoint: "/other",
        environment: { PORT: 8081 },
        labels: {},
        workdir: "/",
        hostname: "web-2",
        restartPolicy: "always",
        interactive: false,
        tty: undefined,
        diskGiB: 3,
        cpuPolicy: "dedicated",
        runtime: "other",
        host: "other",
        privileged: true,
        files: [{ path: "/www/index.html", content: "other" }],
        healthcheck: { command: "true" },
        availabilityZone: "nova",
        hints: { "label:disk": "ssd" },
        exposedPorts: [443],
        mounts: [{ mountPath: "/data", volumeSizeGiB: 1 }],
      };
      for (const [field, value] of Object.entries(changes)) {
        assert.deepEqual((await subject.preview({ ...args, cpu: 1, [field]: value })).replaces, [field]);
      }
    });

    for (const [action, status] of [
      ["stop", "Stopped"],
      ["pause", "Paused"],
    ]) {
      it(`runs again, as the same container, after someone has left it ${status}`, async () => {
        const { id } = subject;
        await must("container", "POST", `/containers/${id}/${action}`);
        await settled(id, (container) => container.status === status);
        assert.equal(await subject.refresh(), "changed");
        await subject.up(args);
        assert.deepEqual([subject.id, (await held(id)).status], [id, "Running"]);
      });
    }

    it("changes its name, CPU, memory and autoHeal in place, and is then found by that name", async () => {
      const [{ id }, name] = [subject, uniqueName("renamed")];
      await subject.up({ ...args, name, cpu: 0.5, memoryMiB: 64, autoHeal: undefined });
      const container = await held(id);
      assert.deepEqual([container.name, container.cpu, container.auto_heal], [name, 0.5, false]);
      assert.equal((await inspect(id)).HostConfig.Memory, 64 << 20);
      assert.equal((await make.subject().get(name)).id, id);
    });

    it("is deleted, with its port, while it is paused", async () => {
      const { id } = subject;
      await must("container", "POST", `/containers/${id}/pause`);
      await settled(id, ({ status }) => status === "Paused");
      await subject.destroy();
      assert.deepEqual([await held(id), await portsOf(id)], [undefined, []]);
    });
  });

  it("sends what only an administrator may set, and reads it back", async () => {
    const subject = make.subject();
    const { networks } = await must("network", "GET", "/networks?name=private");
    const restricted = { imagePullPolicy: "always", runtime: "runc", host: "lab-containers" };
    const args = { ...small, ...restricted, cloud: "lab-admin", networks: [{ network: networks[0].id }] };
    await assert.rejects(subject.up({ ...args, host: "nowhere" }), /host: Zun has no such host/);
    await assert.rejects(subject.up({ ...args, privileged: true }), /privileged: .*policy does not let you/);
    await subject.up({ ...args, running: false });
    const container = await held(subject.id, { cloud: "lab-admin" });
    assert.deepEqual(
      [container.image_pull_policy, container.host, (await inspect(subject.id)).HostConfig.Runtime],
      ["always", "lab-containers", "runc"],
    );
    assert.equal(await subject.refresh(), "same");
  });

  it("tells a member which input is not for them", async () => {
    const subject = make.subject();
    const restricted = {
      imagePullPolicy: "always",
      runtime: "runc",
      host: "lab-containers",
      privileged: true,
    };
    for (const [input, value] of Object.entries(restricted)) {
      await assert.rejects(subject.up({ ...small, [input]: value }), {
        message: new RegExp(`^${input}: this cloud's policy does not let you set it.*administrator`),
      });
    }
    assert.deepEqual(await idsNamed(subject.name), []);
  });

  it("says who can delete a container that is stuck in Creating", async () => {
    const subject = make.subject();
    const mounts = [{ source: "none", destination: "/data" }];
    await ask("container", "POST", "/containers", { name: subject.name, image: small.image, mounts });
    const [id] = await idsNamed(subject.name);
    try {
      await subject.up({ image: small.image }, { import: id, customTimeouts: { delete: TIMEOUT } });
      await assert.rejects(
        subject.expiringAt(/while Creating/, () => subject.destroy()),
        new RegExp(`while Creating.*delete --force ${id}`),
      );
    } finally {
      const path = `/containers/${id}?force=true&all_projects=true`;
      await must("container", "DELETE", path, undefined, { cloud: "lab-admin" });
    }
  });

  it("warns of dedicated CPUs, and fails without a long wait where Zun gets stuck on them", async () => {
    const subject = make.subject();
    const args = { ...small, cpu: 1, cpuPolicy: "dedicated" };
    const stuck = /Zun failed in creating the container .*delete --force/;
    try {
      await assert.rejects(subject.up(args), stuck);
      assert.match(subject.warnings, /cpuPolicy: "dedicated" needs .*CpuSetFilter/);
      assert.equal((await subject.preview(small)).step, "replace");
      await assert.rejects(subject.destroy(), stuck);
    } finally {
      const path = `/containers/${subject.id}?force=true&all_projects=true`;
      await must("container", "DELETE", path, undefined, { cloud: "lab-admin" });
    }
  });

  it("warns that no shell acts on the operators in a command", async () => {
    const { warnings } = await make.subject().preview({ ...small, command: "migrate && serve" });
    assert.match(warnings, /no shell runs it, so && is passed on/);
  });

  it("warns that a digest does not pin the image", async () => {
    const { warnings } = await make.subject().preview({ ...small, image: `nginx@sha256:${"0".repeat(64)}` });
    assert.match(warnings, /image: Zun ignores a digest/);
  });

  describe("on a cloud whose Zun is older", () => {
    let front: Front;
    let args;
    before(async () => {
      front = await Front.before(await endpoint("container"));
      front.amend = (headers) => (headers["openstack-api-maximum-version"] = "container 1.13");
      args = { ...small, cloud: { endpointOverrides: { container: front.url } } };
    });
    after(() => front.close());

    it("names the field that it is too old for", async () => {
      const failing = make.subject().preview({ ...args, entrypoint: "/init" });
      await assert.rejects(failing, /entrypoint: needs Zun's API 1\.40, and this cloud offers 1\.13/);
    });

    it("speaks that version, in which a command is one string", async () => {
      const subject = make.subject();
      const command = ["serve", "it's", "two words", ""];
      await subject.up({ ...args, command });
      assert.deepEqual((await held(subject.id)).command, command);
      assert.equal(
        front.seen.find(({ method }) => method === "POST")?.headers["openstack-api-version"],
        "container 1.13",
      );
      assert.equal(await subject.refresh(), "same");
      await assert.rejects(
        subject.preview({ ...args, command, name: "renamed" }),
        /name: needs Zun's API 1\.14/,
      );
      await subject.destroy();
    });
  });
});
