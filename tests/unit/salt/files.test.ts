import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { stringify } from "yaml";
import { readControlPillar } from "../../../sdk/salt";
import { cloud, control, controlPillar, glance, IMAGE, saltFile } from "../../support/salt";

const AS_TYPED = `_param:
  domain: example.org
  common: &common
    provider: kvm1
    image: ${IMAGE}
    size: small
salt:
  minion:
    master: { host: "master.\${_param:domain}" }
  control:
    size:
      small: { cpu: '1', ram: "512" }
    cluster:
      infra:
        engine: virt
        domain: \${_param:domain}
        node:
          web:
            <<: *common
            autostart: no
            mac:
              eth0: 52:54:00:12:34:56
            cloud_init:
              user_data: { a: yes, b: y, c: 1e3, d: 2020-01-02, e: é, f: ~ }
`;

const user_data = { a: true, b: "y", c: "1e3", d: "2020-01-02", e: "é", f: null };
const rendered = (eth0) =>
  controlPillar({ node: { autostart: false, mac: { eth0 }, cloud_init: { user_data } } });
const PLAIN = rendered("52:54:00:12:34:56");

const withUserData = (data, top = {}) => controlPillar({ node: { cloud_init: { user_data: data } }, ...top });
const userDataOf = (data, top?, options?) =>
  control(withUserData(data, top), options).vms.web.cloudInit.userData;

describe("Salt files as people keep them", () => {
  for (const [form, content] of Object.entries({
    "anchors, merges, references and numbers in quotes": AS_TYPED,
    "a byte-order mark and CRLF": `\uFEFF${AS_TYPED.replaceAll("\n", "\r\n")}`,
    "UTF-16": Buffer.from(`\uFEFF${AS_TYPED}`, "utf16le"),
    "a renderer's line": `#!jinja | yaml\n${AS_TYPED}`,
    "a Jinja expression in a comment": `# {{ grains.id }}\n${AS_TYPED}`,
    "a reclass class": `parameters:\n${AS_TYPED.replace(/^(?=.)/gm, "  ")}`,
    "salt-call's JSON, where the MAC has become a number": JSON.stringify(
      { local: rendered(41135085296) },
      null,
      4,
    ),
    "the master's YAML for one minion": { "kvm1.example.org": PLAIN },
  })) {
    it(`reads ${form} to the same result`, () => {
      const { clusters, warnings } = control(content);
      assert.deepEqual(clusters, control(PLAIN).clusters);
      assert.deepEqual(clusters.infra.nodes.web.cloudInit.userData, user_data);
      assert.equal(warnings, "");
    });
  }

  it("reads a leading zero as Salt does, and warns that a file mode needs quotes", () => {
    const { vms, warnings } = control(AS_TYPED.replace("a: yes", "mode: 0644").replace('"512"', "0512"));
    assert.deepEqual([vms.web.memoryMiB, vms.web.cloudInit.userData.mode], [512, 644]);
    assert.match(warnings, /line 24: .*user_data:mode: .* put it in quotes/);
  });

  it("leaves Jinja for cloud-init in a file that Salt would not render", () => {
    const pillar = withUserData({ fqdn: "{{ v1.local_hostname }}" });
    for (const content of [JSON.stringify({ local: pillar }), `#!yaml\n${stringify(pillar)}`]) {
      assert.equal(control(content).vms.web.cloudInit.userData.fqdn, "{{ v1.local_hostname }}");
    }
  });

  const render = "salt-call pillar.items --out=json";
  for (const [what, content, message] of [
    ["a Jinja expression", AS_TYPED.replace("kvm1", "{{ grains.id }}"), `line 4: this is Jinja.*${render}`],
    ["a Jinja expression in quotes", AS_TYPED.replace("kvm1", "'kvm{{ n }}'"), "line 4: this is Jinja"],
    ["a Jinja statement", `\n{%- set a = 1\n%}\n${AS_TYPED}`, "line 2: this is Jinja"],
    ["a Jinja statement in a comment", `# {% if a %}\n${AS_TYPED}`, "line 1: this is Jinja"],
    ["a Jinja comment", `${AS_TYPED}{# later #}`, "line 25: this is Jinja"],
    ["encrypted values", `#!yaml|gpg\n${AS_TYPED}`, `line 1: this needs Salt's gpg renderer.*${render}`],
    [
      "an open reference",
      AS_TYPED.replace("  domain: example.org", ""),
      `line 9: \\$\\{_param:domain\\}.*parameters.*${render}`,
    ],
    ["an open reference with no colon", AS_TYPED.replace("kvm1", "${host}"), "line 4: .*provider: holds a"],
    [
      "a reference to itself",
      AS_TYPED.replace("example.org", "a.${_param:domain}"),
      "line 2: .*back to itself",
    ],
    ["a map that holds itself", withUserData("${a:b}", { a: { b: { c: "${a:b}" } } }), "contains itself"],
    ["a map inside text", withUserData({ a: "x ${salt:minion}" }), "salt:minion\\} is a map"],
    ["a node written twice", `${AS_TYPED}          web: *common\n`, "line 25: .*twice"],
    [
      "a failed rendering",
      JSON.stringify({ local: { _errors: ["Rendering failed"] } }),
      "Salt could not render",
    ],
    ["several minions", { a: PLAIN, b: PLAIN }, "several minions \\(a, b\\)"],
    ["another formula's pillar", { linux: {} }, "there is no salt:control in this file"],
    ["an empty file", "", "there is no salt:control in this file"],
    ["broken YAML", "salt:\n  control: [\n", "pillar.sls, line \\d: a quote or a bracket is still open"],
  ] as const) {
    it(`refuses ${what}`, () => assert.throws(() => control(content), new RegExp(message)));
  }

  it("refuses an option that the reader does not have", () => {
    assert.throws(() => control(controlPillar(), { host: {} }), /"host" is not an option.* hosts, images/);
    assert.throws(() => glance({}, { import: true }), /"import" is not an option.* importExisting/);
    assert.throws(() => cloud({}, {}, { profile: "web" }), /"profile" is not an option.* profiles/);
  });

  it("refuses a user data file that is not UTF-8, unless that shows only in a comment", () => {
    const providers = { east: { driver: "openstack", cloud: "east" } };
    const userDataIn = (text: string) => {
      const userdata_file = saltFile(Buffer.from(text, "latin1"), "script");
      const profiles = { web: { provider: "east", image: "debian", size: "small", userdata_file } };
      return cloud(providers, profiles).profiles.web.args.userData;
    };
    assert.throws(
      () => userDataIn("#!/bin/sh\necho café"),
      /userdata_file: .*line 2 has bytes that are not UTF-8/,
    );
    assert.match(userDataIn("#!/bin/sh\n# café\ntrue"), /\ntrue$/);
  });

  it("names a file that is not there", () => {
    assert.throws(
      () => readControlPillar("no/such.sls"),
      /no\/such.sls does not exist. Give its path from \//,
    );
  });
});

describe("references in Salt files", () => {
  it("keep the type of a whole value, and go through lists, references and nested names", () => {
    const _param = { n: 5, on: true, list: [{ a: "x" }], link: "${_param:list}", which: "n" };
    const data = {
      a: "${_param:n}",
      b: "${_param:list}",
      c: "${_param:link:0:a}-${_param:on}",
      d: "${_param:${_param:which}}",
    };
    assert.deepEqual(userDataOf(data, { _param }), { a: 5, b: [{ a: "x" }], c: "x-True", d: 5 });
  });

  it("take parameters, flat or nested, before the file's own", () => {
    const parameters = { "_param:a": "flat", _param: { b: "nested ${_param:c}" } };
    const data = { all: "${_param:a}, ${_param:b}" };
    const file = { _param: { a: 1, b: 2, c: "own" } };
    assert.deepEqual(userDataOf(data, file, { parameters }), { all: "flat, nested own" });
  });

  it("leave a script's own expansions alone", () => {
    const script = 'echo ${HOME} ${A:-b} ${#C[@]} \\${D} ${E:-${_param:a}} \\${f:g} "${';
    const expected = 'echo ${HOME} ${A:-b} ${#C[@]} \\${D} ${E:-1} ${f:g} "${';
    assert.deepEqual(userDataOf({ runcmd: [script] }, { _param: { a: 1 } }), { runcmd: [expected] });
  });

  it("take the backslash off every escape in a reclass class, as reclass does", () => {
    const { vms, warnings } = control({ classes: ["a"], parameters: withUserData({ a: "\\${HOME}" }) });
    assert.deepEqual(vms.web.cloudInit.userData, { a: "${HOME}" });
    assert.match(warnings, /^.*classes: other files are not read.*$/);
  });

  it("carry a secret into user data as a secret, and refuse one where text is needed", async () => {
    const options = { parameters: { "_param:a": pulumi.secret("hunter2") } };
    const { whole, part } = userDataOf({ whole: "${_param:a}", part: "root:${_param:a}" }, {}, options);
    assert.deepEqual(await Promise.all([whole, part].map(pulumi.isSecret)), [true, true]);
    assert.equal(await part.promise(), "root:hunter2");
    const pillar = controlPillar({ cluster: { domain: "${_param:a}" } });
    assert.throws(() => control(pillar, options), /domain: must be text, not an output/);
  });

  it("find nothing in what every object inherits", () => {
    assert.throws(() => userDataOf({ a: "${salt:constructor}" }), /refers to nothing/);
  });
});

describe("importing the Salt readers", () => {});
