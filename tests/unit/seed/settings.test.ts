import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { gzipSync } from "node:zlib";
import { schemaOf } from "../../../provider/lifecycle/fields";
import { UNKNOWN } from "../../../provider/lifecycle/paths";
import { problemsWith } from "../../../provider/lifecycle/problems";
import { hasDrive, checkSeed, minionKeyFor, seedChanges, seedFields } from "../../../provider/seed";
import { guestSettings } from "../../../provider/seed/settings";

const KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
const ED25519 = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString();
const ignition = { ignition: { version: "3.4.0" } };
const OLD_IGNITION = { ignition: { version: "2.3.0" } };

const file = (more: object) => ({ files: [{ path: "/a", content: "", ...more }] });
const userData = (data: unknown) => ({ cloudInit: { userData: data } });
const network = (networkConfig: unknown) => ({ cloudInit: { datasource: "nocloud", networkConfig } });

/** All that a preview says of these settings. */
function preview(settings) {
  const messages = problemsWith(schemaOf(seedFields), settings);
  try {
    if (messages.length === 0)
      checkSeed({ warn: (message) => messages.push(`warning: ${message}`) }, settings);
  } catch (error) {
    messages.push(error.message);
  }
  return messages.join("\n");
}

describe("the preview of a seed", () => {
  const cases: [string, object, RegExp][] = [
    [
      "refuses another method",
      { seed: "sysprep" },
      /^seed: must be "cloud-init", "qemu-nbd", "ignition", true/,
    ],
    [
      "says that user data is gzipped and in base64",
      userData(`${gzipSync("#cloud-config\n").toString("base64").replace(/.{20}/, "$&\r\n")}\n`),
      /^warning: cloudInit.userData is gzipped and base64-encoded.*gzip: false/,
    ],
    [
      "says that user data is in base64",
      userData(btoa("#!/bin/sh\ntrue\n")),
      /^warning: \S+ is base64-encoded/,
    ],
    ["does not take a word for base64", userData("userdata"), /^warning: \S+ does not start with/],
    [
      "refuses gzip that was read as text",
      userData(gzipSync("#cloud-config\n").toString()),
      /userData: is gzipped/,
    ],
    ["warns of a network's version in quotes", network('version: "2"'), /^warning: \S+ has no version/],
    ["warns of a network with no version", network({ ethernets: {} }), /^warning: \S+ has no version/],
    ["finds a version under network", network("network:\n  version: 1\n  config: []"), /^$/],
    ["needs no version to turn the network off", network({ network: { config: "disabled" } }), /^$/],
    ["accepts Ignition alone", { seed: "ignition", sshKeys: [KEY] }, /^$/],
    [
      "refuses Butane as text",
      { ignition: "\uFEFFvariant: fcos\r\nversion: 1.5.0" },
      /^ignition: is Butane's YAML/,
    ],
    ["refuses Butane as an object", { ignition: { variant: "flatcar" } }, /^ignition: is Butane's YAML/],
    [
      "refuses a mode as text in an Ignition config",
      { ignition: { ignition: { version: "3.4.0" }, storage: { files: [{ path: "/a", mode: "0644" }] } } },
      /^ignition: has text in storage.files\[0\].mode/,
    ],
    ["refuses the path of an Ignition config", { ignition: "config.ign" }, /^ignition: is not valid JSON/],
    [
      "refuses an Ignition config in UTF-16",
      { ignition: Buffer.from(JSON.stringify(ignition), "utf16le").toString() },
      /^ignition: .*UTF-8/,
    ],
    [
      "refuses an Ignition config with no version",
      { ignition: "{}" },
      /^ignition: must name its specification/,
    ],
    [
      "refuses to merge into Ignition's specification 2",
      { ignition: OLD_IGNITION },
      /^ignition: .*seed: false/,
    ],
    ["passes on Ignition's specification 2", { ignition: OLD_IGNITION, seed: false }, /^$/],
    [
      "refuses Ignition beside another method",
      { ignition, seed: true },
      /^ignition: is not read with seed: "qemu-nbd"/,
    ],
    [
      "refuses Ignition beside cloud-init",
      { ignition, cloudInit: {} },
      /^cloudInit: cannot go with Ignition/,
    ],
    [
      "refuses to reseed Ignition",
      { ignition, onSeedChange: "reseed" },
      /^onSeedChange: .*Ignition runs only/,
    ],
    [
      "refuses to install Salt by Ignition",
      { ignition, saltMinion: { master: "m" } },
      /^saltMinion.install: must be false/,
    ],
    ["refuses a bad hostname", { hostname: "a_b" }, /^hostname: must be letters/],
    ["refuses a user name that would break /etc/passwd", { user: "a:0" }, /^user: must be an account name/],
    ["refuses the path of a key", { sshKeys: ["~/.ssh/id.pub"] }, /^sshKeys\[0\]: is not an SSH public key/],
    [
      "refuses a private key as a public one",
      { sshKeys: [ED25519] },
      /^sshKeys\[0\]: is not an SSH public key/,
    ],
    ["refuses a relative path", file({ path: "etc/a" }), /^files\[0\].path: must be the absolute path/],
    ["refuses a path that climbs", file({ path: "/../a" }), /^files\[0\].path/],
    ["refuses a path with a line end", file({ path: "/a\nb" }), /^files\[0\].path/],
    ["refuses the path of a folder", file({ path: "/etc/" }), /^files\[0\].path/],
    ["refuses a decimal 644", file({ mode: 644 }), /^files\[0\].mode: must be octal digits in quotes/],
    ["refuses a decimal 400", file({ mode: 400 }), /^files\[0\].mode/],
    [
      "refuses two files with one path",
      {
        files: [
          { path: "/a", content: "" },
          { path: "//a", content: "" },
        ],
      },
      /^files\[0\].path: is the same as files\[1\]/,
    ],
    [
      "refuses a minion key that is not RSA",
      { saltMinion: { master: "m", privateKey: ED25519 } },
      /^saltMinion.privateKey: is not an RSA/,
    ],
    [
      "refuses half a key pair in user data",
      { saltMinion: { master: "m" }, ...userData({ salt_minion: { public_key: "x" } }) },
      /salt_minion.private_key: is not an RSA/,
    ],
    ["refuses a minion with no master", { saltMinion: {} }, /^saltMinion.master: must be text, or a list/],
    ["suggests the field for a misspelling", { cloudInit: { user_data: "" } }, /Did you mean "userData"/],
    [
      "refuses networkConfig on a config drive",
      { cloudInit: { networkConfig: { version: 2 } } },
      /^cloudInit.networkConfig: .*"nocloud"/,
    ],
    [
      "refuses networkData on NoCloud",
      { cloudInit: { datasource: "nocloud", networkData: {} } },
      /^cloudInit.networkData: .*networkConfig/,
    ],
    [
      "refuses to reseed by qemu-nbd",
      { seed: true, onSeedChange: "reseed" },
      /^onSeedChange: "reseed" needs cloud-init/,
    ],
    [
      "gives the line of bad YAML",
      userData("\uFEFF#cloud-config\r\na: 1\r\nb: c: d\r\n"),
      /^cloudInit.userData: the text, line 3: this is not valid YAML/,
    ],
    [
      "gives the line of an unknown alias",
      userData("#cloud-config\na: *b"),
      /line 2: this alias has no anchor/,
    ],
    ["refuses cloud-config that is a list", userData("#cloud-config\n- a"), /must be a YAML map/],
    [
      "warns of text with no header",
      userData("packages: [git]"),
      /^warning: cloudInit.userData does not start with "#cloud-config"/,
    ],
    ["warns of a header that is not first", userData("---\n#cloud-config\na: 1"), /header on the first line/],
    [
      "warns of a script with CR line ends",
      userData("#!/bin/sh\rtrue\r"),
      /^warning: \S+ ends its lines with CR alone/,
    ],
    ["takes a CR within a script's line as meant", userData("#!/bin/sh\nprintf '\r'"), /^$/],
    ["accepts cloud-config with CR line ends", userData("#cloud-config\ra: 1\r"), /^$/],
    ["warns of a file's name", userData("./user-data.yaml"), /^warning: .*Give the file's text/],
    [
      "refuses no-break spaces that indent",
      userData("#cloud-config\nntp:\n\u00A0 enabled: true"),
      /line 3: .*\(a no-break space\)/,
    ],
    [
      "names a no-break space after a key",
      userData("#cloud-config\na:\u00A01\nb: 2"),
      /line 2: this is not valid YAML.* no-break spaces/,
    ],
    [
      "refuses UTF-16 that was read as UTF-8",
      userData(Buffer.from("\uFEFF#cloud-config\n", "utf16le").toString()),
      /^cloudInit.userData: has bytes that are not UTF-8 text. Save the file as UTF-8/,
    ],
    [
      "refuses a value of cloud-config that was not UTF-8",
      userData("#cloud-config\nusers:\n- gecos: Ren\uFFFD"),
      /^cloudInit.userData: the text, line 3: users.0.gecos has bytes that are not UTF-8/,
    ],
    [
      "refuses a script that was not UTF-8",
      userData("#!/bin/sh\necho caf\uFFFD"),
      /^cloudInit.userData: line 2 has bytes that are not UTF-8/,
    ],
    [
      "refuses a text in an object that was not UTF-8",
      userData({ runcmd: ["echo caf\uFFFD"] }),
      /^cloudInit.userData.runcmd\[0\]: line 1 has bytes that are not UTF-8/,
    ],
    [
      "refuses a file that was not UTF-8",
      file({ content: "caf\uFFFD" }),
      /^files\[0\].content: line 1 has bytes/,
    ],
    ["refuses an open quote", userData('#cloud-config\na: "b\nc: d'), /^cloudInit.userData: .*still open/],
    ["refuses a line with no key", userData("#cloud-config\na: 1\nb\n"), /^cloudInit.userData: .*line 3/],
    ["warns of a header with a space", userData("# cloud-config\na: 1"), /^warning: .*"#cloud-config"/],
    [
      "warns of an empty list that would drop ours",
      userData("#cloud-config\nwrite_files:\n"),
      /^warning: .*"write_files:"/,
    ],
    [
      "warns of settings that go nowhere",
      { seed: false, sshKeys: [KEY] },
      /^warning: sshKeys will not reach the guest/,
    ],
  ];
  for (const [behaviour, settings, expected] of cases)
    it(behaviour, () => assert.match(preview(settings), expected));

  it("accepts every kind of text that cloud-init does", () => {
    const texts = [
      "",
      "#cloud-config",
      "#cloud-config\n---\n",
      "\n#cloud-config\na: &x {b: 1}\na: {<<: *x}\nc: !!binary aG k=",
      "#cloud-config\n# caf\uFFFD\na: 1 # caf\uFFFD",
      "#!/bin/sh\n# caf\uFFFD\ntrue",
      "#cloud-config\nruncmd:\n- 'echo\nnot indented'\npackages: [\ngit\n]",
      "#!/bin/sh\n: [",
      "## template: jinja\n#cloud-config\n{% if a %}",
      "#cloud-config-archive\n- a",
      "#include\nfile:///a",
      "Content-Type: text/x-shellscript\nMIME-Version: 1.0\n\n#!/bin/sh",
    ];
    assert.deepEqual(texts.map((text) => preview(userData(text))).filter(Boolean), []);
  });

  it("does not quote user data, which may be secret", () => {
    for (const line of ["a: *hunter2", "a: !hunter2 b", 'a: "x" hunter2', 'a: "\\hunter2"']) {
      const messages = preview(userData(`#cloud-config\n${line}`));
      assert.match(messages, /^cloudInit.userData: the text, line 2: /);
      assert.doesNotMatch(messages, /unter2/);
    }
  });

  it("lets unknown values pass", () => {
    const settings = {
      seed: UNKNOWN,
      user: UNKNOWN,
      sshKeys: [UNKNOWN],
      ...file({ path: UNKNOWN, mode: UNKNOWN }),
      saltMinion: { master: UNKNOWN, privateKey: UNKNOWN },
      cloudInit: { networkConfig: UNKNOWN },
    };
    assert.deepEqual(problemsWith(schemaOf(seedFields), settings), []);
  });
});

describe("a seed's settings", () => {
  it("need a drive for cloud-init, or for a cloudInit that is enabled", () => {
    const off = { enabled: false };
    const drives = [{}, { cloudInit: off }, { seed: true, cloudInit: {} }, { seed: false, cloudInit: {} }];
    const none = [{ seed: true }, { seed: false }, { seed: true, cloudInit: off }];
    assert.deepEqual([drives.every(hasDrive), none.some(hasDrive)], [true, false]);
  });

  it("make a valid hostname of any VM's name", () => {
    const names = {
      "web.example.org": "web.example.org",
      "Café <1> & co_": "Cafe-1-co",
      "..": "vm",
      ["a".repeat(70)]: "a".repeat(63),
    };
    assert.deepEqual(
      Object.keys(names).map((name) => guestSettings({}, name).hostname),
      Object.values(names),
    );
  });

  it("keep the minion's key unless one is given", async () => {
    const saltMinion = { master: "m" };
    const [first, other] = await Promise.all([minionKeyFor({ saltMinion }), minionKeyFor({ saltMinion })]);
    const { privateKey } = other!;
    assert.notDeepEqual(first, other);
    assert.deepEqual(await minionKeyFor({ saltMinion }, first!.privateKey), first);
    assert.deepEqual(
      await minionKeyFor({ saltMinion: { ...saltMinion, privateKey } }, first!.privateKey),
      other,
    );
    assert.deepEqual(
      await minionKeyFor({
        saltMinion,
        cloudInit: { userData: { salt_minion: { private_key: privateKey } } },
      }),
      other,
    );
    assert.equal(await minionKeyFor({ saltMinion, seed: false }), undefined);
  });

  it("have not changed when they are only respelled", () => {
    const pairs: [object, object][] = [
      [
        {},
        {
          seed: "cloud-init",
          hostname: "web",
          sshKeys: [],
          files: [],
          cloudInit: { datasource: "configdrive" },
          onSeedChange: "replace",
        },
      ],
      [{ seed: true }, { seed: "qemu-nbd", cloudInit: { enabled: false, userData: "x" } }],
      [{ sshKeys: [`${KEY} a`, `${KEY} b`] }, { sshKeys: [`${KEY} b\r\n${KEY} a\n`] }],
      [file({}), file({ path: "//a", mode: "644" })],
      [userData({ a: 1, b: 2 }), userData({ b: 2, a: 1 })],
      [userData("#cloud-config\n"), userData("\uFEFF#cloud-config\r\n")],
      [
        { saltMinion: { master: "m" } },
        { saltMinion: { master: "m", id: "web", install: true, config: {} } },
      ],
      [{ seed: false }, { seed: false, user: "other" }],
    ];
    assert.deepEqual(
      pairs.flatMap(([olds, news]) => seedChanges(olds, news, "web")),
      [],
    );
  });

  it("name each field that has changed", () => {
    const changes = {
      seed: true,
      hostname: "db",
      user: "ann",
      sshKeys: [KEY],
      ...file({}),
      saltMinion: { master: "m" },
      ...userData({ a: 1 }),
    };
    for (const [field, value] of Object.entries(changes)) {
      assert.deepEqual(seedChanges({ cloudInit: {} }, { cloudInit: {}, [field]: value }, "web"), [field]);
    }
  });
});
