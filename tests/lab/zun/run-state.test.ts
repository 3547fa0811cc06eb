import assert from "node:assert/strict";
import { secret } from "@pulumi/pulumi";
import { behindProxy } from "../../support/behind-proxy";
import { run } from "../../support/child-process";
import { must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { until } from "../../support/wait";
import { assertNoTrace } from "../../support/wire";
import { fixtures, held, idsNamed, inspect, portsOf, settled, shell, small } from "./containers";

const isRunning = async (id: string) => (await inspect(id)).State.Running;
const startOf = async (id: string) => (await inspect(id)).State.StartedAt;

describe("a ZunContainer's command", () => {
  const make = fixtures();

  describe("that is a service", () => {
    const subject = make.subject();

    it("is not started while running is false, and then is, as the same container", async () => {
      await subject.up({ ...small, running: false });
      const { id } = subject;
      assert.equal((await inspect(id)).State.Status, "created");
      assert.equal(await subject.refresh(), "same");
      await subject.up({ ...small, running: true });
      assert.deepEqual([subject.id, await isRunning(id)], [id, true]);
    });

    it("is flagged by a refresh and started again after it was killed", async () => {
      await run("docker", "kill", `zun-${subject.id}`);
      await settled(subject.id, ({ status }) => status === "Stopped");
      assert.equal(await subject.refresh(), "changed");
      assert.match(
        (await subject.up({ ...small, running: true })).warnings,
        /repaired: it is Stopped: Exited\(137\)/,
      );
      assert.equal(await isRunning(subject.id), true);
    });

    it("is stopped by running: false, and started when that is taken out", async () => {
      await subject.up({ ...small, running: false });
      assert.deepEqual([await isRunning(subject.id), subject.outputs.exitCode], [false, 0]);
      await subject.up(small);
      assert.deepEqual([await isRunning(subject.id), subject.outputs.exitCode], [true, undefined]);
    });

    it("is deleted, though a read of it meets Docker just after Docker has removed it", async () => {
      const { id } = subject;
      const record = await held(id);
      const late = {
        ...record,
        status: "Error",
        status_reason: `404 Not Found ("No such container: ${id}")`,
      };
      let shown = 0;
      const rule = (call: string) =>
        call === "GET /v1/containers" && shown++ === 0 ? [200, { containers: [late] }] : undefined;
      await behindProxy(rule, () => subject.destroy());
      assert.ok(shown > 1);
      assert.deepEqual([await held(id), await portsOf(id)], [undefined, []]);
    });
  });

  it("is left alone once it has ended with 0, if nothing says that it should run", async () => {
    const subject = make.subject();
    const args = { ...small, command: "true" };
    await subject.up(args);
    const started = await startOf(subject.id);
    assert.equal(await subject.refresh(), "same");
    const stated = { ...args, tty: false, restartPolicy: "no", diskGiB: 1, memoryMiB: 32 };
    assert.equal((await subject.up(stated)).step, "update", "saying what is so replaces nothing");
    assert.equal(await startOf(subject.id), started);
    await assert.rejects(
      subject.up({ ...stated, running: true }),
      /exit code 0, but it is meant to keep running/,
    );
  });

  it("fails each up with its exit code and its log, less secrets, and stays in state", async () => {
    const subject = make.subject();
    const password = uniqueName("hush");
    const environment = { PASSWORD: secret(password) };
    const args = { ...small, environment, command: shell('echo "no config for $PASSWORD"; exit 1') };
    const failure = /ended with exit code 1\.\nThe end of its log:\n[^]*no config for \[secret\]$/;
    await assert.rejects(subject.up(args), failure);
    const { id } = subject;
    await assert.rejects(subject.up(args), failure);
    assert.deepEqual([subject.id, subject.outputs.exitCode], [id, 1]);
    assertNoTrace(password, subject.transcript);
  });

  it("is said not to exist even when Zun, misled by a 404 in Docker's text, loses the reason", async () => {
    await assert.rejects(
      make.subject().up({ ...small, command: "absent-404" }),
      /Cannot act on container.*command was not found/,
    );
  });

  it("fails with the reason if it does not exist, and leaves no port after a destroy", async () => {
    const subject = make.subject();
    // Which of the two Zun gives depends on whether Docker's random id has a 404 in it.
    const reason = /("absent": executable file not found|Cannot act on container).*command was not found/s;
    await assert.rejects(subject.up({ ...small, command: "absent" }), reason);
    const { id } = subject;
    assert.equal((await subject.preview({ ...small, command: "absent" })).step, "replace");
    await subject.destroy();
    assert.deepEqual([await held(id), await portsOf(id)], [undefined, []]);
  });

  describe("that keeps restarting", () => {
    const subject = make.subject();
    const limit = "$(cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null)";
    const command = shell(`[ ${limit} -ge ${32 << 20} ] && exec serve; echo too little memory; exit 7`);
    const args = { ...small, command, restartPolicy: "always" };

    /** Leaves it as a service that began to fail long after its start, and Zun refusing to touch it. */
    async function crashLoop() {
      await run("docker", "update", "--memory=16m", `zun-${subject.id}`);
      await run("docker", "restart", `zun-${subject.id}`);
      await settled(subject.id, ({ status }) => status === "Restarting");
    }

    it("fails the up with its exit code and its log", async () => {
      await assert.rejects(
        subject.up(args),
        /kept restarting.* exit code 7\.\nThe end of its log:\n[^]*too little memory$/,
      );
    });

    it("runs once the program gives it more memory", async () => {
      const { id } = subject;
      await subject.up({ ...args, memoryMiB: 32 });
      assert.deepEqual([subject.id, await isRunning(id)], [id, true]);
    });

    it("is started again after someone has stopped it, as its restart policy says", async () => {
      await must("container", "POST", `/containers/${subject.id}/stop`);
      await settled(subject.id, ({ status }) => status === "Stopped");
      assert.equal(await subject.refresh(), "changed");
      await subject.up({ ...args, memoryMiB: 32 });
      assert.equal(await isRunning(subject.id), true);
    });

    it("takes more memory while Zun has it as Restarting", async () => {
      await crashLoop();
      await subject.up({ ...args, memoryMiB: 40 });
      assert.equal((await inspect(subject.id)).HostConfig.Memory, 40 << 20);
    });

    it("takes more memory though Docker refuses, as it does when the command has only just ended", async () => {
      let refused = false;
      await behindProxy(
        async (call) => {
          if (!call.startsWith("PATCH") || !(await isRunning(subject.id))) return undefined;
          await run("docker", "restart", `zun-${subject.id}`);
          refused = true;
          return [500, { errors: [{ detail: "Your request could not be handled" }] }];
        },
        () => subject.up({ ...args, memoryMiB: 48 }),
      );
      assert.ok(refused);
      const { State, HostConfig } = await inspect(subject.id);
      assert.deepEqual([State.Status, HostConfig.Memory], ["running", 48 << 20]);
    });

    it("can be deleted by a member while Zun has it as Restarting", async () => {
      const { id } = subject;
      await crashLoop();
      await subject.destroy();
      assert.equal(await held(id), undefined);
    });
  });

  it("is waited for as a job, is run again after a failure, and gives its log as a secret", async () => {
    const subject = make.subject();
    const token = uniqueName("hush");
    const script =
      "until [ -e /tmp/go ]; do sleep 0.1; done; cat /etc/token; [ -e /tmp/ran ] || { touch /tmp/ran; exit 3; }";
    const files = [{ path: "/etc/token", content: secret(`${token}\n`) }];
    const args = { ...small, files, command: shell(script), waitFor: "exit" };

    const failing = assert.rejects(subject.up(args), /exit code 3\.\nThe end of its log:\n\[secret\]$/);
    await until("the job runs", () => subject.said("progress").includes("waiting for its command to end"));
    // The job may end, and take this command with it, before Docker has answered.
    await run("docker", "exec", "--detach", `zun-${(await idsNamed(subject.name))[0]}`, "touch", "/tmp/go");
    await failing;
    assert.equal(subject.outputs.exitCode, 3);

    await subject.up(args);
    assert.deepEqual([subject.outputs.exitCode, subject.outputs.logs], [0, `${token}\n${token}\n`]);
    assert.equal(await subject.refresh(), "same");
    assertNoTrace(token, subject.transcript);
  });
});
