/** Endless and oversized input, met in a process with a small heap. Each area's own tests have the finer cases. */
import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { runCapped } from "../support/capped-node";
import { HEADER, writeTree } from "../support/heat-tree";
import { localFile, rawImage, useEmptyCache, useImageServer } from "../support/images";
import { scratchFolder } from "../support/scratch";
import { untilEvent } from "../support/wait";
import { cachedFiles, fixture } from "./images/fetching";

const HEAP_MIB = 128;
/** Buffers lie outside the heap, so the whole process is measured too. */
const MAX_MIB = 512;

function pour(into: NodeJS.WritableStream) {
  const chunk = Buffer.alloc(2 ** 16, 0x7f);
  const endless = new Readable({ read: () => endless.push(chunk) });
  pipeline(endless, into, () => undefined);
  return true;
}

/** The message that `expression` rejects with, given the module at `path` as `it`. */
async function refusalOf(path: string, expression: string) {
  const script = `
    const it = require(${JSON.stringify(require.resolve(`../../${path}`))});
    const operation = { signal: new AbortController().signal, progress() {}, warn() {}, hide() {}, isSecret: () => false };
    const alive = setInterval(() => {}, 1000);
    (async () => ${expression})().catch((error) => error).then(({ message }) => {
      console.log(JSON.stringify({ message, mib: process.resourceUsage().maxRSS / 1024 }));
      process.exit();
    });`;
  const { message, mib } = JSON.parse(await runCapped(script, HEAP_MIB));
  assert.ok(mib < MAX_MIB, `it took ${mib} MiB`);
  return message;
}

describe("within a memory cap", () => {
  const server = useImageServer();
  useEmptyCache();
  const endlessUrl = () => server.publish("", { intercept: (_request, response) => pour(response) }).url;

  it("an endless reply from OpenStack is refused", async () => {
    const call = `{ service: "Nova", method: "GET", url: new URL("${endlessUrl()}") }`;
    const sending = `it.send(${call}, { tls: {}, timeoutSeconds: 120, maxRetries: 3 })`;
    assert.match(await refusalOf("provider/openstack/send", sending), /Nova: GET .* is over 128 MiB/);
  });

  it("an endless checksum file is refused", async () => {
    const source = JSON.stringify({ location: localFile(rawImage()), checksum: endlessUrl() });
    const fetching = `it.withImage(${source}, operation, () => ({}))`;
    assert.match(await refusalOf("provider/images", fetching), /The checksum file .* 16 MiB/);
  });

  it("an endless message from libvirt is refused", async () => {
    const socket = join(scratchFolder(), "sock");
    const daemon = createServer(pour).listen(socket);
    await untilEvent("the test's server listens", daemon, "listening");
    const connecting = `it.Host.connect("qemu+unix:///system?socket=${socket}", operation)`;
    const message = await refusalOf("provider/libvirt/host", connecting).finally(() => daemon.close());
    assert.match(message, /2139062143 bytes/);
  });

  it("a template is refused for a huge file, too many files, or nesting without end", async () => {
    const reading = (names: string[]) => `${HEADER}all: [${names.map((name) => `{get_file: ${name}}`)}]`;
    const many = Array.from({ length: 2001 }, (_, index) => `f${index}`);
    const chain = many
      .slice(0, 40)
      .map((name, index) => [`${name}.yaml`, `${HEADER}resources: {it: {type: f${index + 1}.yaml}}`]);
    const folder = writeTree({
      ...Object.fromEntries([...many.map((name) => [name, "x"]), ...chain]),
      huge: "",
      "huge.yaml": reading(["huge"]),
      "many.yaml": reading(many),
    });
    truncateSync(join(folder, "huge"), 2 ** 32);
    const templates = JSON.stringify(["huge", "many", "f0"].map((name) => join(folder, `${name}.yaml`)));
    const collecting = `Promise.allSettled(${templates}.map(async (templateFile) => it.collect({ templateFile })))
      .then((all) => ({ message: all.map(({ reason }) => reason?.message).join("\\n") }))`;
    assert.match(await refusalOf("sdk/heat/collect", collecting), /4 MiB.*\n.*2000 files.*\n.*32 deep/);
  });

  it("YAML that aliases or nesting make huge is refused", async () => {
    const script = `
      const { parseYaml } = require(${JSON.stringify(require.resolve("../../provider/formats/yaml-reader"))});
      const levels = (first, next) => [first, ...Array.from({ length: 30 }, (_, n) => \`a\${n + 1}: &a\${n + 1} \${next("*a" + n)}\`)].join("\\n");
      for (const text of [
        levels("a0: &a0 [x]", (alias) => \`[\${alias}, \${alias}]\`),
        levels("a0: &a0 {}", (alias) => \`{<<: [\${alias}, \${alias}]}\`),
        levels("a0: &a0 " + "x".repeat(1e6), (alias) => \`[\${alias}, \${alias}]\`),
        "a: &a x\\nb: [" + "*a,".repeat(1e5) + "]",
        "[".repeat(1e3) + "]".repeat(1e3),
        "[".repeat(1e5),
        "[" + "1,".repeat(1e6) + "1]",
      ]) try { parseYaml(text, "f"); } catch (error) { console.log(error.message); }`;
    const stdout = await runCapped(script, 256);
    assert.equal(stdout.match(/over the limit|nested more than/g)?.length, 7, stdout);
  });

  it("an image that decompresses past the size limit is refused", async () => {
    const packed = [
      gzipSync(Buffer.alloc(16 * 2 ** 20)),
      ...["xz", "bz2", "zst"].map((type) => fixture(`zeros.${type}`)),
    ];
    const bombs = packed.map((zeros) => localFile(Buffer.concat(Array(256).fill(zeros))));
    const program = `(async () => {
      const { fetched } = require(${JSON.stringify(require.resolve("./images/fetching"))});
      for (const location of ${JSON.stringify(bombs)}) await fetched({ location }).catch((error) => console.log(error.message));
      console.log(process.resourceUsage().maxRSS);
    })()`;
    const env = { ...process.env, PULUMI_PRIVATE_CLOUD_MAX_IMAGE_GIB: "0.125" };
    const stdout = await runCapped(program, 96, env);
    assert.equal(
      stdout.match(/is larger than 128.0 MiB.*PULUMI_PRIVATE_CLOUD_MAX_IMAGE_GIB/g)?.length,
      4,
      stdout,
    );
    const peakKiB = Number(stdout.trim().split("\n").at(-1));
    assert.ok(peakKiB < 300 * 1024, `the peak was ${peakKiB} KiB`);
    assert.deepEqual(cachedFiles(/image|expanding/), []);
  });
});
