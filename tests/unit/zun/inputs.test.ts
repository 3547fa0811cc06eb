import assert from "node:assert/strict";
import fc from "fast-check";
import { splitShellWords } from "../../../provider/formats/shell-words";
import { problemsWith } from "../../../provider/lifecycle/problems";
import { createRequest } from "../../../provider/zun/create";
import { schema } from "../../../provider/zun/fields";
import { deletionProgress, healthOf, runOf, runProgress, shouldRun } from "../../../provider/zun/status";
import { execFileSync } from "../../support/child-process";

const parts = { labels: {}, attachments: [], securityGroupIds: [], volumeIds: {} };

describe("a container's command", () => {
  it("is split as sh splits it", () => {
    const pieces = fc.constantFrom("a", "b=1", " ", "\t", "'", '"', "\\", "\\\n", "x#", '"\\$"', "é");
    const texts = fc
      .sample(fc.array(pieces, { maxLength: 12 }), { seed: 1, numRuns: 600 })
      .map((all) => all.join(""));
    // An unquoted newline would end the shell's command, and a bare $ might expand.
    const commands = texts.filter((text) => splitShellWords(text) && !/\\\\\n|\\"\\\$/.test(text));
    const script = commands.map(
      (text) => `set -- ${text}\nfor word; do printf '%s\\0' "$word"; done; printf '\\1'`,
    );
    const printed = execFileSync("sh", [], { input: script.join("\n"), encoding: "utf8" }).split("\x01");
    assert.ok(commands.length > 100);
    commands.forEach((text, index) =>
      assert.deepEqual(splitShellWords(text), printed[index].split("\0").slice(0, -1), text),
    );
  });

  it("has nothing expanded, and its comments dropped", () => {
    assert.deepEqual(splitShellWords("echo $HOME ~ * `id` $'\\n' # why\n more"), [
      "echo",
      "$HOME",
      "~",
      "*",
      "`id`",
      "$\\n",
      "more",
    ]);
  });

  it("survives being joined for an older Zun", () => {
    const sentToOldZun = (command) => createRequest({ image: "nginx", command }, parts, "1.13").command ?? "";
    fc.assert(
      fc.property(fc.array(fc.string()), (words) =>
        assert.deepEqual(splitShellWords(sentToOldZun(words)), words),
      ),
      { seed: 1 },
    );
  });
});

describe("a container's inputs", () => {
  const login = { domain: "a.test", username: "u", password: "p" };
  const refusals: [object, RegExp][] = [
    [{ image: "Team/App" }, /^image: must be a name such as/],
    [{ image: "nginx:" }, /^image: must be a name such as/],
    [{ registry: { ...login, domain: "https://a.test" } }, /^registry\.domain: must be a host/],
    [{ image: "b.test/app", registry: login }, /^registry\.domain: is not the registry that image names/],
    [{ registry: { domain: "a.test", username: "u" } }, /^registry\.password: is required/],
    [{ waitFor: "exit", running: true }, /^waitFor: "exit" cannot go with running/],
    [{ waitFor: "exit", restartPolicy: "always" }, /^waitFor: "exit" cannot go with/],
    [{ cpuPolicy: "dedicated", cpu: 0.5 }, /^cpu: must be a whole number/],
    [{ floatingIp: {} }, /^floatingIp: needs exactly one of pool/],
    [{ files: [{ path: "etc/a", content: "" }] }, /^files\[0\]\.path: must be an absolute path/],
    [
      { files: [{ path: "/a", content: "" }], mounts: [{ mountPath: "/a/", volumeSizeGiB: 1 }] },
      /^files\[0\]\.path: is also that of mounts\[0\]/,
    ],
    [{ name: "a b" }, /^name: must be 2 to 255/],
    [{ command: "echo 'open" }, /^command: has a quote/],
    [{ entrypoint: "end\\" }, /^entrypoint: has a quote or a backslash/],
    [{ restartPolicy: "always:3" }, /^restartPolicy: must be "no"/],
    [{ imagePullPolicy: "Always" }, /^imagePullPolicy: must be "ifnotpresent" or "always" or "never"/],
    [{ imageDriver: "oci" }, /^imageDriver: must be "docker" or "glance"/],
    [{ memory: 512 }, /^memory: .*Did you mean "memoryMiB"/],
    [{ environment: { "A=B": "c" } }, /^environment\["A=B"\]: must be a name/],
    [{ environment: { A: [] } }, /^environment\.A: must be text, or a number, or true or false/],
    [{ labels: { pulumi_nonce: "x" } }, /^labels\.pulumi_nonce: is a label that this package sets/],
    [{ exposedPorts: [80, "53/icmp"] }, /^exposedPorts\[1\]: must be a port/],
    [{ exposedPorts: [65536] }, /^exposedPorts\[0\]: must be a port/],
    [{ exposedPorts: [80], securityGroups: ["web"] }, /^exposedPorts: cannot go with securityGroups/],
    [{ mounts: [{ mountPath: "/a" }] }, /^mounts\[0\]: needs exactly one of volumeId/],
    [{ mounts: [{ mountPath: "/a", volumeId: "v", volumeSizeGiB: 1 }] }, /^mounts\[0\]: needs exactly one/],
    [{ mounts: [{ volumeId: "v" }] }, /^mounts\[0\]\.mountPath: is required/],
    [
      { mounts: ["/a", "/a/"].map((mountPath) => ({ mountPath, volumeSizeGiB: 1 })) },
      /^mounts\[1\]\.mountPath: is also/,
    ],
    [{ networks: [{ fixedIp: "10.0.0.1" }] }, /^networks\[0\]: needs exactly one of network and port/],
    [{ networks: [{ port: "p", fixedIp: "10.0.0.1" }] }, /^networks\[0\]\.fixedIp: cannot be used with port/],
    [
      { networks: [{ network: "n", fixedIp: "10.0.0.1/24" }] },
      /^networks\[0\]\.fixedIp: must be an IPv4 or IPv6/,
    ],
  ];
  for (const [inputs, problem] of refusals) {
    it(`cannot be ${JSON.stringify(inputs)}`, () => {
      assert.match(problemsWith(schema, { image: "nginx", ...inputs }).join("\n"), problem);
    });
  }

  it("can name an image in each way that Zun knows", () => {
    const images = [
      "nginx",
      "a_b/c--d:V1.2",
      "Host.test:5000/a/b",
      `a:1@sha256:${"0".repeat(64)}`,
      "0b1c-44d2",
    ];
    for (const image of images) assert.deepEqual(problemsWith(schema, { image }), [], image);
  });

  it("cannot have a longer mount path than Zun and Cinder keep", () => {
    const mounts = [{ mountPath: "/".padEnd(256, "a"), volumeSizeGiB: 1 }];
    assert.match(problemsWith(schema, { image: "nginx", mounts }).join(), /^mounts\[0\]\.mountPath: .*255/);
  });

  it("are sent only where they are set", () => {
    const empty = { command: "", entrypoint: [], exposedPorts: [], mounts: [], networks: [] };
    assert.deepEqual(createRequest({ image: "nginx", ...empty }, parts, "1.40"), {
      image: "nginx",
      labels: {},
    });
  });

  it("carry the scheduler's hints as text", () => {
    assert.deepEqual(createRequest({ image: "nginx", hints: { "label:rack": 7 } }, parts, "1.40").hints, {
      "label:rack": "7",
    });
  });
});

describe("a container's state", () => {
  const container = (status: string, more = {}) => ({ uuid: "c", name: "c", image: "i", status, ...more });

  it("is no success while Zun still works on it", () => {
    assert.equal(
      runProgress(container("Running", { task_state: "container_starting" }), {}).state,
      "pending",
    );
  });

  it("is a failure if it is unheard of", () => {
    assert.deepEqual(runProgress(container("Melting", { status_reason: "hot" }), {}), {
      state: "failed",
      reason: "The container c is Melting: hot",
    });
  });

  /** The verdict after polls that are evenly spread over `totalMs`, and find these uptimes. */
  function stateAfter(totalMs: number, ...uptimes: number[]) {
    let last, run;
    uptimes.forEach((uptime, index) => {
      last = container("Running", { status_detail: uptime ? `Up ${uptime} seconds` : null });
      run = runOf(last, run, index && (totalMs * index) / (uptimes.length - 1));
    });
    return runProgress(last, {}, run).state;
  }

  it("is a success once it has lasted 1.5 s, by our clock or by Zun's", () => {
    const often = [0, 0, 0, 0, 0, 1, 1, 1];
    assert.deepEqual([stateAfter(1400, ...often), stateAfter(1500, ...often)], ["pending", "done"]);
    assert.deepEqual([stateAfter(1500, 0, 2), stateAfter(0, 3)], ["done", "done"]);
  });

  it("is no success yet if it has restarted between polls, or may have", () => {
    assert.equal(stateAfter(1500, 0, 0, 1, 1, 1, 1, 0, 1), "pending");
    assert.equal(stateAfter(4000, 0, 1, 1), "pending");
  });

  it("should run again, once stopped, only if an input says so", () => {
    const cases: [object, afterSuccess: boolean, afterFailure: boolean][] = [
      [{}, false, false],
      [{ running: true }, true, true],
      [{ restartPolicy: "unless-stopped" }, true, true],
      [{ restartPolicy: "on-failure:3" }, false, true],
      [{ waitFor: "exit" }, false, true],
      [{ restartPolicy: "always", running: false }, false, false],
    ];
    for (const [inputs, ...expected] of cases) {
      const stopped = [0, 1].map((code) =>
        container("Stopped", { status_detail: `Exited(${code}) 2 mins ago ` }),
      );
      assert.deepEqual(
        stopped.map((one) => shouldRun(one, inputs)),
        expected,
        JSON.stringify(inputs),
      );
    }
  });

  it("is a failed start, though Docker's own state has taken the place of Error", () => {
    const record = { status_reason: "exec: not found", status_detail: "Exited(127)  ago (error)" };
    for (const failure of [container("Created", record), container("Stopped", record)]) {
      const reason = `The container c did not start, and is ${failure.status}: exec: not found. Its command was not found in the image.`;
      assert.deepEqual(runProgress(failure, {}), { state: "failed", reason });
      assert.equal(healthOf(failure, {})?.repair, "replace");
    }
  });

  it("is no finished job if Zun stopped it for want of its network, and calls for another start", () => {
    const unplugged = container("Stopped", { status_reason: "failed to configure network" });
    assert.deepEqual(
      [runProgress(unplugged, {}).state, healthOf(unplugged, {})?.repair, shouldRun(unplugged, {})],
      ["failed", "update", true],
    );
  });

  it("is a failed deletion once it has a new reason, or its old one again", () => {
    const [old, refused] = ["old", "port in use"].map((status_reason) => ({ status_reason }));
    const states = (before, ...seen) => seen.map(deletionProgress(before)).map(({ state }) => state);
    const [error, deleting] = [container("Error", old), container("Deleting", old)];
    assert.deepEqual(states(error, error, deleting, undefined), ["pending", "pending", "done"]);
    assert.deepEqual(states(error, deleting, error), ["pending", "failed"]);
    assert.deepEqual(states(container("Running"), container("Stopped"), container("Stopped", refused)), [
      "pending",
      "failed",
    ]);
  });

  it("calls for a replacement only when the container is beyond starting", () => {
    const repairs = ["Running", "Stopped", "Unknown", "Paused", "Error", "Dead"].map(
      (status) => healthOf(container(status), {})?.repair,
    );
    assert.deepEqual(repairs, [undefined, undefined, "update", "update", "replace", "replace"]);
  });
});
