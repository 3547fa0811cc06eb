import assert from "node:assert/strict";
import { checkWait } from "../../../provider/libvirt/domain/ready/check";
import { afterLine } from "../../../provider/libvirt/domain/ready/cloud-init";
import { SerialConsole } from "../../../provider/libvirt/domain/ready/console";
import { excerptOf } from "../../../provider/libvirt/domain/ready/excerpt";
import { cloudInitProgress } from "../../../provider/libvirt/domain/status";

describe("a serial console", () => {
  it("gives whole lines however they arrive, with nothing that steers a terminal", () => {
    const console = new SerialConsole(() => undefined);
    for (const byte of Buffer.from("\x1b[2J\x1b[1mKöln\x1b[0m\x07\r\n\r\nlogin: "))
      console.receive(Buffer.of(byte));
    assert.deepEqual(console.lines, ["Köln", "login:"]);
  });

  it("keeps only the end of a guest that never stops printing", () => {
    const console = new SerialConsole(() => undefined);
    console.receive(Buffer.from(`${"line\n".repeat(1000)}${"x".repeat(100_000)}`));
    assert.deepEqual([console.lines.length, console.lines.at(-1)!.length], [201, 4096]);
  });
});

describe("what an error shows of a guest's output", () => {
  const secret = `#cloud-config\nrepo: https://ann:hunter2x@example.org\nkey: ${btoa("inner-value")}`;
  const shown = (text: string) =>
    excerptOf(text.split("\n"), { isSecret: (one) => one === secret }, { secret, plain: "visible" }).replace(
      /^ {2}/gm,
      "",
    );
  const cases = {
    "a word of a secret": ["bad login hunter2x. visible", "bad login [secret] visible"],
    "a word of a secret in a path": ["GET /v1/hunter2x/repo", "GET [secret]"],
    "what a secret holds in base64": ["got 'inner-value'", "got '[secret]'"],
    "a private key": [
      "a\n-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----\nb",
      "a\n[secret]\nb",
    ],
    "cloud-init's random passwords": [
      "the following 'random' passwords\nroot:x7\nann:y8\nnext line",
      "the following 'random' passwords\n[secret]\nnext line",
    ],
    "a labelled value": ['TOKEN=abc "passwordHash": "$6$x"', 'TOKEN=[secret] "passwordHash": [secret]'],
    "a file in Ignition's config": ['"source": "data:;base64,AAAA",', '"source": "[secret]",'],
  };
  for (const [what, [printed, expected]] of Object.entries(cases)) {
    it(`hides ${what}`, () => assert.equal(shown(printed), expected));
  }

  it("hides a key whose first line is above the end", () => {
    assert.doesNotMatch(
      shown(`-----BEGIN PRIVATE KEY-----\n${"MIIE\n".repeat(50)}-----END PRIVATE KEY-----`),
      /MIIE/,
    );
  });
});

describe("the wait for cloud-init", () => {
  const progress = (lines: string[], secondsUp = 0) =>
    cloudInitProgress({
      report: lines.reduce(afterLine, undefined),
      addresses: [],
      secondsUp,
      hasDrive: true,
    });
  const started =
    "[ 9.1] cloud-init[301]: Cloud-init v. 22.4.2 running 'init' at Tue, 29 Dec 2026. Up 9.0 seconds.";
  const finished = (source: string) =>
    `Cloud-init v. 22.4.2 finished at Tue, 29 Dec 2026. Datasource ${source}.  Up 30 seconds`;

  it("goes on for as long as cloud-init runs", () => assert.equal(progress([started], 500).state, "pending"));

  it("ends at its last line", () =>
    assert.equal(progress([started, finished("DataSourceNoCloud [seed=/dev/sr0]")]).state, "done"));

  it("fails if a module did, although the last line says finished", () => {
    const warning =
      "2026-12-29 07:00:00,000 - util.py[WARNING]: Running module bootcmd (<module 'cc_bootcmd'>) failed";
    assert.equal(progress([started, warning, finished("DataSourceConfigDrive")]).state, "failed");
  });

  it("fails if the drive was not read", () =>
    assert.match(JSON.stringify(progress([finished("DataSourceNone")])), /without reading its drive/));

  it("gives up on a guest that is up and gives no sign", () => {
    assert.equal(progress(["login:"], 10).state, "pending");
    assert.match(JSON.stringify(progress(["login:"], 100)), /no way to tell/);
  });

  it("is refused in the preview with neither agent nor console", () => {
    assert.throws(
      () => checkWait({ waitFor: "cloud-init", guestAgent: false, console: false }),
      /^Error: waitFor: /,
    );
  });
});
