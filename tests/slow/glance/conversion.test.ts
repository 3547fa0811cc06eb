import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { useGlance } from "../../lab/glance/glance";
import { digestOf, localFile, rawImage } from "../../support/images";
import { login } from "../../support/openstack";
import { labSetting, scratchFolder } from "../../support/scratch";
import { listen } from "../../support/servers";
import { until } from "../../support/wait";

const CONVERT_TO_RAW = `
[image_import_opts]
image_import_plugins = [image_conversion]
[image_conversion]
output_format = raw
`;

describe("a cloud that converts what it imports", () => {
  const { publish, pathOf, urlOf, newSubject } = useGlance();
  const raw = rawImage(2 ** 17);
  let glance: ChildProcess, url: string;

  // A second Glance, with the lab's settings and a database of its own.
  before(async () => {
    const home = scratchFolder();
    const labs = join(labSetting("LAB_STATE"), "openstack", "glance");
    for (const folder of ["tmp", "staging", "tasks"]) mkdirSync(join(home, folder));
    const settings = readFileSync(join(labs, "glance-api.conf"), "utf8").replaceAll(labs, home);
    writeFileSync(join(home, "glance-api.conf"), settings + CONVERT_TO_RAW);
    const probe = createServer();
    const port = await listen(probe);
    probe.close();
    url = `http://127.0.0.1:${port}`;
    const env = { PATH: process.env.PATH, HOME: home, OS_GLANCE_CONFIG_DIR: home, PYTHONPATH: process.cwd() };
    const python = labSetting("LAB_PYTHON");
    execFileSync(python, ["-Bm", "lab.openstack.inside.databases", "glance"], {
      cwd: home,
      env,
      stdio: "pipe",
    });
    const serve = `from lab.openstack.inside import daemons; app = daemons._glance()\nfrom lab.openstack.inside import web; web.serve(app, ${port})`;
    glance = spawn(python, ["-Bc", serve], { cwd: home, env, stdio: "ignore" });
    await until("the second Glance answers", () =>
      fetch(url).catch(() => assert.equal(glance.exitCode, null)),
    );
    execFileSync("qemu-img", ["convert", "-O", "qcow2", localFile(raw), pathOf("disk.qcow2")]);
  });
  after(() => glance?.kill());

  it("converts a qcow2 that auto sends, whichever way it comes", async () => {
    const qcow2 = readFileSync(pathOf("disk.qcow2"));
    const sources = [
      { location: pathOf("disk.qcow2") },
      { location: urlOf("disk.qcow2"), checksum: digestOf(qcow2) },
      { location: publish(qcow2), checksum: digestOf(qcow2, "sha512"), diskFormat: "qcow2" },
    ];
    const headers = { "x-auth-token": (await login()).token };
    for (const source of sources) {
      const subject = newSubject();
      const args = { ...source, cloud: { name: "lab", endpointOverrides: { image: url } } };
      await subject.up(args);
      const held = await fetch(`${url}/v2/images/${subject.id}/file`, { headers });
      assert.ok(raw.equals(Buffer.from(await held.arrayBuffer())));
      assert.deepEqual([subject.outputs.diskFormat, await subject.refresh()], ["raw", "same"]);
      assert.equal((await subject.preview(args)).step, "same");
      await subject.destroy();
    }
  });
});
