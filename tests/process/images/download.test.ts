import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync, rmSync, statSync, truncateSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { localContentHash, peekImage, withImage } from "../../../provider/images";
import { cacheFolder } from "../../../provider/images/cache";
import { exitOf, outputOf, WITH_TYPESCRIPT } from "../../support/child-process";
import { digestOf, localFile, rawImage, useEmptyCache, useImageServer } from "../../support/images";
import { withEnv } from "../../support/scratch";
import { until } from "../../support/wait";
import { cachedFiles, fetched, operation } from "./fetching";

describe("fetching an image", () => {
  const server = useImageServer();
  useEmptyCache();
  const bytes = rawImage(3 * 2 ** 20);
  const checksum = digestOf(bytes);
  const assertWhole = async (source, expected = bytes) => {
    const image = await fetched(source);
    assert.ok(image.bytes.equals(expected));
    assert.equal(image.sha256, digestOf(expected));
  };

  function inAnotherProcess(source, limit = ":") {
    // With a listener, a write past the limit fails as it does on a full disk, and does not kill.
    const program = `process.on("SIGXFSZ", () => {});
      require(${JSON.stringify(require.resolve("./fetching"))}).fetched(${JSON.stringify(source)})
      .then((image) => console.log(image.sha256))`;
    return spawn("sh", ["-c", `${limit}; exec "$@"`, "sh", process.execPath, WITH_TYPESCRIPT, "-e", program]);
  }

  it("verifies each kind of digest and a checksum file, and shows progress", async () => {
    const { url: location } = server.publish(bytes, {}, "my%20disk.img");
    const sums = server.publish(`${checksum}  my disk.img\n`).url;
    for (const checksum of [digestOf(bytes, "md5"), digestOf(bytes, "sha512").toUpperCase(), sums]) {
      const watching = operation();
      assert.ok((await fetched({ location, checksum }, watching)).bytes.equals(bytes));
      assert.equal(watching.shown.at(-1), "downloading 3.0 MiB of 3.0 MiB (100%)");
    }
  });

  it("gives both digests on a mismatch, and keeps nothing", async () => {
    const wrong = "0".repeat(64);
    for (const location of [server.publish(bytes).url, localFile(bytes)]) {
      await assert.rejects(
        fetched({ location, checksum: wrong }),
        new RegExp(`expected sha256:${wrong}.*${checksum}`),
      );
    }
    assert.deepEqual(cachedFiles(/image|partial/), []);
  });

  it("refuses a checksum file that does not list the image", async () => {
    const source = {
      location: server.publish(bytes).url,
      checksum: server.publish(`${checksum}  x.img\n${checksum}  y.img`).url,
    };
    await assert.rejects(fetched(source), /has no line for disk.img, but lists x.img, y.img/);
  });

  it("names a URL that answers 404, without its credentials", async () => {
    const location = `${server.urlOf("/missing").replace("//", "//me:hush@")}?token=hush`;
    const message = `location: Cannot fetch ${server.urlOf("/missing")}?…: the server answered 404 Not Found. Check the URL.`;
    await assert.rejects(fetched({ location }), { message });
    await assert.rejects(peekImage({ location }, operation()), { message });
  });

  it("logs in with a URL's password, and neither follows a redirect with it nor stores it", async () => {
    const mirror = server.publish(bytes);
    const elsewhere = mirror.url.replace("127.0.0.1", "localhost");
    const file = server.publish("", {
      intercept: (_, response) => response.writeHead(302, { location: elsewhere }).end(),
    });
    await assertWhole({ location: file.url.replace("//", "//me:hush%40@") });
    assert.equal(file.requests[0].authorization, `Basic ${btoa("me:hush@")}`);
    assert.equal(mirror.requests[0].authorization, undefined);
    for (const name of cachedFiles(/json/))
      assert.doesNotMatch(readFileSync(join(cacheFolder(), name), "utf8"), /hush/);
  });

  it("resumes a broken download where it stopped", async () => {
    const file = server.publish(bytes, { cuts: [1000, 2000] });
    await assertWhole({ location: file.url });
    assert.deepEqual(
      file.requests.map(({ range }) => range),
      [undefined, "bytes=1000-", "bytes=3000-"],
    );
  });

  it("starts again where the server has no ranges, or nothing shows that the file is the same", async () => {
    await assertWhole({ location: server.publish(bytes, { cuts: [1000], ranges: false }).url });
    const untagged = server.publish(bytes, { cuts: [1000], tagged: false });
    await assertWhole({ location: untagged.url });
    assert.equal(untagged.requests[1].range, undefined);
  });

  it("never joins the parts of two files", async () => {
    for (const tagged of [true, false]) {
      const file = server.publish(rawImage(bytes.length), { cuts: [5000], tagged });
      file.intercept = () => void (file.requests.length > 1 && (file.bytes = bytes));
      await assertWhole({ location: file.url, checksum: tagged ? undefined : checksum });
    }
  });

  it("tries again after a 503, and gives up on a server that never gets further", async () => {
    let refusals = 1;
    await assertWhole({
      location: server.publish(bytes, {
        intercept: (_, response) => refusals-- > 0 && response.writeHead(503).end(),
      }).url,
    });
    rmSync(cacheFolder(), { recursive: true });
    const stuck = server.publish(bytes, { cuts: Array(9).fill(1000), ranges: false });
    await assert.rejects(fetched({ location: stuck.url }), /broke off.*Tried 5 times/);
    assert.deepEqual(cachedFiles(/image/), []);
  });

  it("stops at the deadline when the server hangs", async () => {
    for (const start of [() => true, (_, response) => (response.write("x"), true)]) {
      const location = server.publish(bytes, { intercept: start }).url;
      await assert.rejects(fetched({ location }, operation(AbortSignal.timeout(100))), {
        name: "TimeoutError",
      });
    }
  });

  it("resumes after the process that was downloading is killed", async () => {
    const file = server.publish(bytes);
    file.intercept = (_, response) => {
      response.writeHead(200, { "content-length": bytes.length }).write(bytes.subarray(0, 1.5 * 2 ** 20));
      return true;
    };
    file.tagged = false;
    const child = inAnotherProcess({ location: file.url, checksum });
    const hasBegun = () =>
      cachedFiles(/partial/).some((name) => statSync(join(cacheFolder(), name)).size >= 2 ** 20);
    await until(
      "the download has begun",
      () => child.exitCode !== null || (file.requests.length > 0 && hasBegun()),
    );
    child.kill("SIGKILL");
    await exitOf(child);
    // Skips the seconds after which its lock counts as abandoned.
    for (const name of cachedFiles(/lock/)) utimesSync(join(cacheFolder(), name), 0, 0);
    file.intercept = undefined;
    await assertWhole({ location: file.url, checksum });
    assert.deepEqual(
      file.requests.map(({ range }) => range),
      [undefined, `bytes=${2 ** 20}-`],
    );
    assert.deepEqual(cachedFiles(/partial|lock/), []);
  });

  describe("through the cache", () => {
    it("downloads once for runs and resources that ask at the same time", async () => {
      const file = server.publish(bytes);
      const source = { location: file.url, checksum };
      const others = [1, 2].map(() => outputOf(inAnotherProcess(source)).then(({ stdout }) => stdout));
      assert.deepEqual(await Promise.all(others), [`${checksum}\n`, `${checksum}\n`]);
      assert.equal(file.requests.length, 1);

      const unsummed = server.publish(bytes, { tagged: false });
      await Promise.all([1, 2, 3, 4].map(() => assertWhole({ location: unsummed.url })));
      assert.equal(unsummed.requests.length, 1);
    });

    it("needs no server for a checksum that it has", async () => {
      await fetched({ location: server.publish(bytes).url, checksum });
      const moved = { location: server.urlOf("/missing"), checksum };
      await assertWhole(moved);
      assert.equal((await peekImage(moved, operation())).virtualSizeBytes, bytes.length);
    });

    it("asks the server whether a file without a checksum has changed", async () => {
      const file = server.publish(bytes);
      await fetched({ location: file.url });
      const again = operation();
      await fetched({ location: file.url }, again);
      assert.deepEqual(again.shown, []);
      file.bytes = rawImage(bytes.length);
      await assertWhole({ location: file.url }, file.bytes);
    });

    it("fetches again what has been wiped or damaged", async () => {
      const source = { location: server.publish(bytes).url, checksum };
      truncateSync((await fetched(source)).path, 10);
      await assertWhole(source);
      for (const name of cachedFiles(/json/)) writeFileSync(join(cacheFolder(), name), "{");
      await assertWhole(source);
      rmSync(cacheFolder(), { recursive: true });
      await assertWhole(source);
    });

    it("removes its own files after 30 days without use, and no others", async () => {
      const { path } = await fetched({ location: server.publish(bytes).url });
      const foreign = join(cacheFolder(), "notes.json");
      writeFileSync(foreign, "");
      for (const old of [path, foreign]) utimesSync(old, 0, 0);
      const { sha256 } = await fetched({ location: server.publish(rawImage()).url });
      assert.deepEqual(cachedFiles(/image|notes/).sort(), [`${sha256}.image`, "notes.json"]);
    });

    it("says so when its disk fills, and leaves nothing there", async () => {
      for (const published of [bytes, gzipSync(Buffer.alloc(bytes.length, 1))]) {
        const child = inAnotherProcess({ location: server.publish(published).url }, "ulimit -f 2048");
        assert.match((await outputOf(child)).stderr, /The image cache in .* failed: EFBIG.*Make room/);
        assert.deepEqual(cachedFiles(/image|partial|expanding|lock/), []);
      }
    });

    it("names its folder and the setting when it cannot be written", async () => {
      const failing = withEnv({ PULUMI_PRIVATE_CLOUD_CACHE_DIR: localFile("") }, () =>
        fetched({ location: server.publish(bytes).url }),
      );
      await assert.rejects(failing, /The image cache in .* failed: ENOTDIR.*PULUMI_PRIVATE_CLOUD_CACHE_DIR/);
    });
  });

  describe("from a local file", () => {
    it("uses it where it is, and sees new content of the same size", async () => {
      const location = localFile(bytes);
      assert.equal((await fetched({ location: `file://${location}`, checksum })).path, location);
      const changed = rawImage(bytes.length);
      writeFileSync(location, changed);
      assert.equal(await localContentHash(location), digestOf(changed));
    });

    it("hashes a file once for resources that ask together", async () => {
      const location = localFile(bytes);
      // The times of a file that was written just now prove nothing.
      await until("the file is 2 s old", () => Date.now() - statSync(location).ctimeMs > 2000);
      const operations = [operation(), operation(), operation()];
      await Promise.all(operations.map((one) => fetched({ location }, one)));
      assert.equal(operations.filter(({ shown }) => shown.join().includes("hashing")).length, 1);
    });

    it("fails if the file changes while it is in use", async () => {
      const location = localFile(bytes);
      const using = withImage({ location }, operation(), async () => writeFileSync(location, "new"));
      await assert.rejects(using, /changed while it was being read/);
    });

    it("says what is wrong with a path", async () => {
      await assert.rejects(
        peekImage({ location: "nowhere.img" }, operation(), ["disks", 0, "image"]),
        /disks\[0\].image: There is no file nowhere.img. A relative path starts from/,
      );
      await assert.rejects(fetched({ location: __dirname }), /is not a regular file/);
    });
  });
});
