import assert from "node:assert/strict";
import { chownSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { UncertainError } from "../../../provider/lifecycle/errors";
import { action, isLibvirtError, xdr } from "../../../provider/libvirt/rpc";
import { Connection, KEEP_ALIVE } from "../../../provider/libvirt/rpc/connection";
import { Deframer, Program } from "../../../provider/libvirt/rpc/framing";
import { poolCalls } from "../../../provider/libvirt/storage/api";
import { RECONNECT, sharedConnection } from "../../../provider/libvirt/transport/connections";
import { daemonCalls } from "../../../provider/libvirt/transport/open";
import { channelOver } from "../../../provider/libvirt/transport/socket";
import { LibvirtVolume } from "../../../sdk";
import { run, WITH_TYPESCRIPT } from "../../support/child-process";
import { LibvirtTap } from "../../support/faults/libvirt-tap";
import { labSetting, scratchFolder, withEnv } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { connectTo, testOperation } from "../../support/virsh";
import { until, untilEvent } from "../../support/wait";

const [FIRST, OTHER] = [1, 2].map((n) => ({ host: `6c61622d-0000-4000-8000-00000000000${n}` }));
const socketOf = (variable: string) => new URL(labSetting(variable)).searchParams.get("socket")!;
const PRINT_LOCATION = [process.execPath, WITH_TYPESCRIPT, join(__dirname, "print-location.ts")];
const parsed = (printed: string) => printed.split("\n").map((line) => JSON.parse(line));

/** A URI that can be pointed at either host, or at nothing. */
function movableUri() {
  const path = join(scratchFolder(), "sock");
  const uri = `qemu:///system?socket=${path}`;
  let pointed = false;
  return {
    uri,
    async pointAt(variable?: string) {
      if (pointed) (await sharedConnection(uri, testOperation())).connection.close("the test moved it");
      rmSync(path, { force: true });
      if (variable) symlinkSync(socketOf(variable), path);
      pointed = variable !== undefined;
    },
  };
}

describe("a libvirt host", () => {
  /** In a mount namespace whose /run holds only these links, so that no daemon but the lab's can be reached. */
  async function locationsWith(sockets: Record<string, string>, ...uris: string[]) {
    const links = Object.entries(sockets).map(
      ([name, variable]) => `ln -s '${socketOf(variable)}' /run/libvirt/${name}`,
    );
    const script = [
      "mount -t tmpfs tmpfs /run",
      "mkdir /run/libvirt",
      ...links,
      'exec env -u LIBVIRT_DEFAULT_URI "$@"',
    ];
    return parsed(
      await run("unshare", "--mount", "sh", "-ec", script.join("\n"), "sh", ...PRINT_LOCATION, "0", ...uris),
    );
  }

  it("is qemu:///system by default, and no connection keeps the process alive", async () => {
    const uris = [
      "",
      "qemu:///system?mode=direct",
      labSetting("LAB_LIBVIRT_SSH_URI"),
      labSetting("LAB_LIBVIRT_TLS_URI"),
    ];
    const [byDefault, direct, ...remote] = await locationsWith(
      { "libvirt-sock": "LIBVIRT_DEFAULT_URI" },
      ...uris,
    );
    assert.deepEqual([byDefault, ...remote], [FIRST, OTHER, OTHER]);
    assert.match(direct, /nothing listens on \/run\/libvirt\/virtqemud-sock. Install and start libvirt/);
  });

  it("prefers the modular daemon's socket unless the mode is legacy", async () => {
    const sockets = { "libvirt-sock": "LIBVIRT_DEFAULT_URI", "virtqemud-sock": "LAB_LIBVIRT_OTHER_URI" };
    assert.deepEqual(await locationsWith(sockets, "qemu:///system", "qemu:///system?mode=legacy"), [
      OTHER,
      FIRST,
    ]);
  });

  it("starts a user's session daemon, which is the same location after a restart", async () => {
    const NOBODY = 65534;
    const home = mkdtempSync(join(tmpdir(), "session-"));
    chownSync(home, NOBODY, NOBODY);
    const env = ["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(
      (name) => `${name}=${home}`,
    );
    const pidFile = join(home, "libvirt/libvirtd.pid");
    async function visit() {
      const printed = await run("env", ...env, ...PRINT_LOCATION, String(NOBODY), "qemu:///session");
      assert.ok(existsSync(pidFile), printed);
      process.kill(Number(readFileSync(pidFile, "utf8")));
      await until("the session daemon has ended", () => !existsSync(pidFile));
      return parsed(printed)[0];
    }
    try {
      const first = await visit();
      assert.match(first.session, /^nobody@./);
      assert.deepEqual(await visit(), first);
    } finally {
      rmSync(home, { recursive: true });
    }
  });

  it("gives the daemon's refusal with its code and its message", async () => {
    const refusal = await (
      await connectTo()
    )
      .call(poolCalls.lookupByName, { name: "no <é>" })
      .catch((error) => error);
    assert.ok(isLibvirtError(refusal, "noPool"));
    assert.match(refusal.message, /no storage pool with matching name 'no <é>'/);
  });

  it("names LIBVIRT_DEFAULT_URI when that is what cannot be used", async () => {
    const connecting = withEnv({ LIBVIRT_DEFAULT_URI: "lxc:///" }, connectTo);
    await assert.rejects(connecting, /uri: is not set, and LIBVIRT_DEFAULT_URI .*qemu driver/);
  });

  it("has its pings answered", async () => {
    const socket = connect(socketOf("LIBVIRT_DEFAULT_URI"));
    const usual = { ...KEEP_ALIVE };
    Object.assign(KEEP_ALIVE, { intervalMs: 10, misses: Infinity });
    const connection = new Connection(channelOver(socket));
    try {
      const [chunk] = await untilEvent("libvirtd answers a ping", socket.ref(), "data");
      const [{ program, procedure }] = new Deframer().push(chunk);
      assert.deepEqual([program, procedure], [Program.keepAlive, 2]);
    } finally {
      connection.close("the test is over");
      Object.assign(KEEP_ALIVE, usual);
    }
  });

  it("repeats a query whose reply is lost, but reports an action as uncertain", async () => {
    const tap = await LibvirtTap.start();
    try {
      const host = await connectTo(tap.env.LIBVIRT_DEFAULT_URI);
      void tap.arm("procedure 84", "a connection lost after the service acted");
      assert.equal((await host.call(poolCalls.lookupByName, { name: "default" })).pool.name, "default");
      assert.ok(tap.fired);
      void tap.arm("procedure 84", "a connection lost after the service acted");
      await assert.rejects(host.call(action(84, { name: xdr.string }), { name: "default" }), UncertainError);
      assert.deepEqual(tap.calls, ["procedure 84"]);
    } finally {
      tap.close();
    }
  });

  it("stops an operation whose URI reaches another host after a reconnection", async () => {
    const { uri, pointAt } = movableUri();
    await pointAt("LIBVIRT_DEFAULT_URI");
    const host = await connectTo(uri);
    await pointAt("LAB_LIBVIRT_OTHER_URI");
    await assert.rejects(host.call(daemonCalls.hostname, {}), /its URI now reaches .*000000000002/);
  });

  it("is reached by LIBVIRT_DEFAULT_URI when the URI in state no longer works", async () => {
    const [{ uri, pointAt }, volume, usual] = [movableUri(), new Subject(LibvirtVolume), RECONNECT.withinMs];
    await pointAt("LIBVIRT_DEFAULT_URI");
    await volume.up({ uri, sizeGiB: 0.01 });
    const { id } = volume;
    await pointAt(undefined);
    RECONNECT.withinMs = 0;
    await volume.destroy().finally(() => (RECONNECT.withinMs = usual));
    assert.ok(!existsSync(id));
  });
});

describe("the error for a wrong host", () => {
  let volume: Subject, first: string, other: string;
  const args = { sizeGiB: 0.01 };
  const messageOf = (run: Promise<unknown>) =>
    run.then(
      () => assert.fail("it was not refused"),
      ({ message }) => message,
    );
  const elsewhere = (run: () => Promise<unknown>) => messageOf(withEnv({ LIBVIRT_DEFAULT_URI: other }, run));
  const urisIn = (message: string) =>
    [...message.matchAll(/\) at (.+?)(?:, but|\. Nothing)/g)].map(([, uri]) => uri);
  const fromVariable = (uri: string) => `${uri} (from LIBVIRT_DEFAULT_URI)`;
  beforeEach(() => {
    volume = new Subject(LibvirtVolume);
    [first, other] = ["LIBVIRT_DEFAULT_URI", "LAB_LIBVIRT_OTHER_URI"].map(labSetting);
  });
  afterEach(() => volume.destroy());

  it("names both URIs, whether an input or LIBVIRT_DEFAULT_URI gave them", async () => {
    await volume.up(args);
    for (const run of [() => volume.refresh(), () => volume.destroy(), () => volume.up({ sizeGiB: 0.02 })])
      assert.deepEqual(urisIn(await elsewhere(run)), [first, other].map(fromVariable));
    await volume.up({ ...args, uri: first });
    assert.deepEqual(urisIn(await messageOf(volume.up({ ...args, uri: other }))), [first, other]);
  });

  it("names only the new URI where state has none", async () => {
    await volume.up(args);
    delete volume.state!.outputs.__state.place.defaultAddress;
    assert.deepEqual(urisIn(await elsewhere(() => volume.refresh())), [fromVariable(other)]);
  });

  it("neither shows nor stores a secret URI, also one that was the default before", async () => {
    await volume.up(args);
    volume.transcript = "";
    await volume.up({ ...args, uri: pulumi.secret(first) });
    const refusal = await messageOf(volume.up({ ...args, uri: pulumi.secret(other) }));
    assert.deepEqual(urisIn(refusal), ["[secret]", "[secret]"]);
    const missing = join(scratchFolder(), "sock");
    await assert.rejects(
      volume.up({ ...args, uri: pulumi.secret(`qemu:///system?socket=${missing}`) }),
      /Cannot connect/,
    );
    for (const path of [socketOf("LIBVIRT_DEFAULT_URI"), socketOf("LAB_LIBVIRT_OTHER_URI"), missing])
      assert.ok(!volume.transcript.includes(path), volume.transcript);
  });
});
