import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { digestOf, rawImage, useImageServer } from "../../support/images";
import { callInProcess } from "../../support/provider-process";
import { scratchFolder, uniqueName, withEnv } from "../../support/scratch";
import { untilEvent } from "../../support/wait";
import { assertHolds, idsNamed, useGlance } from "../glance/glance";

/** A filesystem that lasts until `release`, in a mount namespace that takes it along should the test die. */
async function smallDisk(size: string) {
  const folder = scratchFolder();
  const script = 'mount -t tmpfs -o "size=$1" tmpfs "$2"; echo mounted; read -r _';
  const keeper = spawn("unshare", ["--mount", "sh", "-ec", script, "sh", size, folder]);
  await untilEvent("the small disk is mounted", keeper.stdout, "data");
  return { folder: `/proc/${keeper.pid}/root${folder}`, release: () => keeper.stdin.end() };
}

describe("the image cache", () => {
  const { newSubject } = useGlance();
  const server = useImageServer();
  const bytes = rawImage(3 * 2 ** 20);

  it("serves two stacks with the same URNs at once, which each get an image of their own", async () => {
    const file = server.publish(bytes);
    const name = uniqueName("twin");
    const args = { name, location: file.url, checksum: digestOf(bytes) };
    const twins = [newSubject(name), newSubject(name)];
    // Each check and each create first reads the start of the file. Answering in pairs keeps the two in step.
    const waiting: (() => void)[] = [];
    file.intercept = (_request, response) => {
      if (file.requests.length > 4) return false;
      if (waiting.push(() => response.end(bytes)) === 2) waiting.splice(0).forEach((answer) => answer());
      return true;
    };
    for (const twin of twins) twin.intercept = (verb, values) => callInProcess(verb, values, /(?!)/);
    await Promise.all(twins.map((twin) => twin.up(args)));
    for (const twin of twins) twin.intercept = undefined;

    assert.equal(file.requests.length, 4 + 1, "they did not share one download");
    assert.deepEqual((await idsNamed(name)).sort(), twins.map(({ id }) => id).sort());
    await assertHolds(twins[0].id, bytes);
    await twins[0].destroy();
    await assertHolds(twins[1].id, bytes);
  });

  it("says so when its disk is full, makes no image, and has its room back", async () => {
    const { folder, release } = await smallDisk("2M");
    const subject = newSubject();
    await withEnv({ PULUMI_PRIVATE_CLOUD_CACHE_DIR: folder }, async () => {
      for (const published of [bytes, gzipSync(Buffer.alloc(bytes.length, 1))]) {
        const args = { location: server.publish(published).url, method: "upload" };
        await assert.rejects(subject.up(args), /The image cache in .* failed: ENOSPC.*Make room/);
        assert.deepEqual([subject.state, await idsNamed(subject.name)], [undefined, []]);
        const left = readdirSync(join(folder, "images")).filter((file) => !file.endsWith(".json"));
        assert.deepEqual(left, []);
      }
      const fitting = rawImage(2 ** 20);
      await subject.up({ location: server.publish(fitting).url, method: "upload" });
      await assertHolds(subject.id, fitting);
    }).finally(release);
  });
});
