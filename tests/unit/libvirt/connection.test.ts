import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import { mock } from "node:test";
import { setImmediate as settle, setTimeout as sleep } from "node:timers/promises";
import { repeatable, xdr } from "../../../provider/libvirt/rpc";
import { Connection } from "../../../provider/libvirt/rpc/connection";
import { Deframer, encodeHeader, MessageType, Program, Status } from "../../../provider/libvirt/rpc/framing";
import { until } from "../../support/wait";

const echo = repeatable(9, { text: xdr.string }, { text: xdr.string });
const { signal } = new AbortController();
setMaxListeners(0, signal);
const MIB = 2 ** 20;

/** A connection whose other end is played by the test, for what a real daemon cannot be made to send. */
function scripted() {
  const [input, output, deframer] = [new PassThrough(), new PassThrough(), new Deframer()];
  let hangUp;
  const closed = new Promise<string>((resolve) => (hangUp = resolve));
  const connection = new Connection({ input, output, closed, setRef() {}, destroy() {} });
  const send = (header, payload = Buffer.alloc(0)) =>
    input.write(Buffer.concat([encodeHeader(header, payload.length), payload]));
  return {
    ...{ connection, input, output, hangUp, send },
    call: (text: string, until = signal) => connection.call(echo, { text }, until),
    reply: (call, changes = {}, payload = call.payload) =>
      send({ ...call, type: MessageType.reply, ...changes }, payload),
    async received() {
      await settle();
      return deframer.push(output.read() ?? Buffer.alloc(0));
    },
  };
}

describe("a libvirt connection", () => {
  it("has at most four calls in flight, and matches answers that come in any order", async () => {
    const { call, reply, received } = scripted();
    const texts = ["a", "b", "c", "d", "e", "f"];
    const answers = Promise.all(texts.map((text) => call(text)));
    const first = await received();
    assert.equal(first.length, 4);
    first.reverse().forEach((one) => reply(one));
    (await received()).forEach((one) => reply(one));
    assert.deepEqual(
      (await answers).map(({ text }) => text),
      texts,
    );
  });

  it("has more in flight to a host that has never answered within 10 ms", async () => {
    const { call, reply, received } = scripted();
    const first = call("slow");
    const [sent] = await received();
    await sleep(20);
    reply(sent);
    await first;
    const answers = Promise.all([..."abcdefgh"].map((text) => call(text)));
    const calls = await received();
    assert.equal(calls.length, 8);
    calls.forEach((one) => reply(one));
    await answers;
  });

  it("gives up a call at its deadline, and ignores the late answer", async () => {
    const { call, reply, received } = scripted();
    const deadline = new AbortController();
    const [late, timely] = [call("late", deadline.signal), call("timely")];
    const calls = await received();
    deadline.abort(new Error("too late"));
    await assert.rejects(late, /too late/);
    calls.forEach((one) => reply(one));
    assert.deepEqual(await timely, { text: "timely" });
  });

  it("says that a message was truncated, and tells a call that was sent from one that was not", async () => {
    const { call, input, hangUp, received } = scripted();
    const sent = call("x");
    input.write(encodeHeader((await received())[0], 100));
    await settle();
    hangUp("the other end closed the connection");
    await assert.rejects(sent, {
      sent: true,
      message: /closed the connection, and a message was truncated after 28/,
    });
    await assert.rejects(call("y"), { sent: false });
  });

  it("ends at an oversized message, or at the answer to another procedure", async () => {
    const [one, other] = [scripted(), scripted()];
    const failures = [
      assert.rejects(one.call("x"), /claims 2147483648 bytes, over the limit/),
      assert.rejects(other.call("x"), /answers procedure 10/),
    ];
    other.reply((await other.received())[0], { procedure: 10 });
    one.input.write(Buffer.of(128, 0, 0, 0));
    await Promise.all(failures);
    assert.deepEqual([one.connection.isOpen, other.connection.isOpen], [false, false]);
  });

  it("answers pings, sends its own, and gives up on a silent daemon", async () => {
    mock.timers.enable({ apis: ["setInterval"] });
    try {
      const { call, send, received } = scripted();
      const waiting = call("x");
      await received();
      mock.timers.tick(25_000);
      send({ program: Program.keepAlive, procedure: 1, type: MessageType.event, serial: 0, status: 0 });
      assert.deepEqual(
        (await received()).map(({ procedure }) => procedure),
        [1, 1, 1, 1, 1, 2],
      );
      mock.timers.tick(30_000);
      assert.equal((await received()).length, 6);
      mock.timers.tick(5000);
      await assert.rejects(waiting, /silent for 30 s/);
    } finally {
      mock.timers.reset();
    }
  });

  it("reads an upload's source no faster than the daemon takes it, and stops at a refusal", async () => {
    const { connection, reply, received } = scripted();
    let produced = 0;
    function* endless() {
      for (; ; produced++) yield Buffer.alloc(256 * 1024);
    }
    const upload = connection.upload(echo, { text: "" }, endless(), signal);
    const [call] = await received();
    reply(call);
    for (let tick = 0; tick < 20; tick++) await settle();
    assert.ok(produced <= 1);
    const refusal = xdr.struct({ code: xdr.int, domain: xdr.int, message: xdr.optional(xdr.string) });
    reply(
      call,
      { type: MessageType.stream, status: Status.error },
      xdr.encode(refusal, { code: 38, domain: 0, message: "disk full" }),
    );
    await Promise.all([
      assert.rejects(upload, { code: 38, message: "libvirt: disk full" }),
      received().then(received),
    ]);
  });

  it("asks for an upload's next chunk only once the last has left, however small, so its memory can be used again", async () => {
    const { connection, output, reply, received } = scripted();
    const asked: number[] = [];
    function* small() {
      for (const byte of [1, 2]) yield Buffer.of(asked.push(byte));
    }
    const upload = connection.upload(echo, { text: "" }, small(), signal);
    const [call] = await received();
    output.cork();
    reply(call);
    for (let tick = 0; tick < 5; tick++) await settle();
    assert.deepEqual(asked, [1]);
    output.uncork();
    await settle();
    assert.deepEqual(
      (await received()).map(({ payload }) => [...payload]),
      [[1], [2], []],
    );
    reply(call, { type: MessageType.stream });
    await upload;
  });

  it("keeps a download's data that overtakes the reply", async () => {
    const { connection, reply, received } = scripted();
    const chunks: string[] = [];
    const download = connection.download(echo, { text: "" }, (chunk) => chunks.push(String(chunk)), signal);
    const [call] = await received();
    const data = (text: string) =>
      reply(call, { type: MessageType.stream, status: Status.more }, Buffer.from(text));
    data("early");
    await settle();
    reply(call, {}, Buffer.alloc(0));
    ["late", ""].forEach(data);
    await until("the daemon is sent something", async () => (await received()).length > 0);
    reply(call, { type: MessageType.stream, status: Status.ok }, Buffer.alloc(0));
    await download;
    assert.deepEqual(chunks, ["early", "late"]);
  });

  it("stops reading while a download's consumer is slow, and loses nothing", async () => {
    const { connection, input, reply, received } = scripted();
    let [release, taken] = [() => {}, 0];
    const slow = new Promise<void>((resolve) => (release = resolve));
    const download = connection.download(
      echo,
      { text: "" },
      (chunk) => ((taken += chunk.length), slow),
      signal,
    );
    const [call] = await received();
    reply(call);
    for (const size of [...Array(16).fill(MIB), 0])
      reply(call, { type: MessageType.stream, status: Status.more }, Buffer.alloc(size));
    await settle();
    assert.ok(input.isPaused() && input.writableLength >= 8 * MIB);
    release();
    await until("the daemon is sent something", async () => (await received()).length > 0);
    reply(call, { type: MessageType.stream, status: Status.ok }, Buffer.alloc(0));
    await download;
    assert.equal(taken, 16 * MIB);
  });
});
