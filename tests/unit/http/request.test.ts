import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { Readable } from "node:stream";
import { mock } from "node:test";
import { gzipSync } from "node:zlib";
import { readBody, request } from "../../../provider/http";
import { useImageServer } from "../../support/images";

describe("an HTTP request", () => {
  const server = useImageServer();
  const get = (intercept, options = {}) =>
    request({ url: new URL(server.publish("", { intercept }).url), timeoutSeconds: 60, ...options });

  describe("whose body comes in parts", () => {
    let response;
    const begin = async (options) => {
      const { body } = await get((_, opened) => ((response = opened).write("a"), true), options);
      const chunks = body[Symbol.asyncIterator]();
      await chunks.next();
      return chunks;
    };
    const nextAfter = (chunks, seconds: number) => {
      const next = chunks.next();
      return new Promise((resolve) => setImmediate(resolve)).then(() => {
        mock.timers.tick(seconds * 1000);
        response.write("b");
        return next;
      });
    };
    beforeEach(() => mock.timers.enable({ apis: ["setTimeout"] }));
    afterEach(() => mock.timers.reset());

    it("must end within the timeout", async () => {
      const chunks = await begin({});
      await nextAfter(chunks, 40);
      await assert.rejects(nextAfter(chunks, 40), /no reply in 60 s/);
    });

    it("may take any time as a stream, and wait for its reader, but may not stall", async () => {
      const chunks = await begin({ stream: true });
      await nextAfter(chunks, 40);
      mock.timers.tick(600_000);
      await nextAfter(chunks, 40);
      await assert.rejects(nextAfter(chunks, 60), /nothing came for 60 s/);
    });
  });

  it("undoes a content encoding only if it asked for one", async () => {
    const zipped = gzipSync("text");
    const answer = (_, response) => response.writeHead(200, { "content-encoding": "gzip" }).end(zipped);
    const read = async (headers) => (await readBody((await get(answer, { headers })).body, 1000)).bytes;
    assert.equal(String(await read({})), "text");
    assert.deepEqual(await read({ "accept-encoding": "identity" }), zipped);
  });

  it("keeps its connection for the next, and leaves no listener on the signal", async () => {
    const { signal } = new AbortController();
    const ports = new Set();
    const answer = ({ socket }, response) => (ports.add(socket.remotePort), response.end("text"));
    for (const stream of [false, true, false])
      await readBody((await get(answer, { signal, stream })).body, 9);
    assert.equal(ports.size, 1);
    assert.deepEqual(getEventListeners(signal, "abort"), []);
  });

  it("closes its upload when the deadline has already passed", async () => {
    const body = Readable.from(["text"]);
    const signal = AbortSignal.abort(new Error("deadline"));
    await assert.rejects(get(undefined, { method: "PUT", body, signal }), /deadline/);
    assert.ok(body.destroyed);
  });
});
