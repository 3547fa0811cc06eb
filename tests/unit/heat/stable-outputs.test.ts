import assert from "node:assert/strict";
import { outputsAfterUpdate } from "../../../provider/heat/stable-outputs";
import { UNKNOWN } from "../../../provider/lifecycle/paths";

const VERSION = { heat_template_version: "2021-04-16" };
const value = (value) => ({ type: "OS::Heat::Value", properties: { value } });

function program() {
  const nested = {
    ...VERSION,
    parameters: { given: { type: "string" }, shared: { type: "string" } },
    resources: { a: value({ get_param: "shared" }), b: value("b") },
    outputs: { a: { value: { get_attr: ["a", "value"] } }, b: { value: { get_attr: ["b", "value"] } } },
  };
  const outputs = {
    net: { get_resource: "net" },
    port: { get_resource: "port" },
    address: { get_attr: ["port", "fixed_ips", 0, "ip_address"] },
    file: { get_file: "text" },
    chosen: { if: ["small", 1, 2] },
    innerA: { get_attr: ["inner", "a"] },
    innerB: { get_attr: ["inner", "b"] },
    status: { get_attr: ["port", "status"] },
    time: { yaql: { expression: "now()" } },
    group: { get_resource: "group" },
  };
  const template = {
    ...VERSION,
    parameters: { name: { type: "string" }, size: { type: "number" } },
    conditions: { big: { equals: [{ get_param: "size" }, 9] }, small: { not: "big" } },
    resources: {
      net: { type: "OS::Neutron::Net", properties: { name: { get_param: "name" } } },
      port: { type: "OS::Neutron::Port", properties: { network: { get_resource: "net" } } },
      inner: { type: "My::Inner", properties: { given: "x" } },
      group: { type: "OS::Heat::SoftwareDeployment" },
    },
    outputs: Object.fromEntries(Object.entries(outputs).map(([name, value]) => [name, { value }])),
  };
  const environment = { resource_registry: { "My::Inner": "nested" }, parameter_defaults: { shared: "s" } };
  return { template, nested, environment, text: "text", parameters: { name: "n", size: 1 } };
}

const inputsOf = ({ template, nested, environment, text, parameters }) => ({
  template: JSON.stringify(template),
  environment: JSON.stringify(environment),
  files: { nested: JSON.stringify(nested), text },
  parameters,
});

function unknownAfter(
  edit,
  { unknown = [], status = "CREATE_COMPLETE", always = (_both) => undefined } = {},
) {
  const [before, after] = [program(), program()];
  [before, after].forEach(always);
  edit(after);
  const outputs = Object.fromEntries(Object.keys(before.template.outputs).map((name) => [name, "old"]));
  const existing = { inputs: inputsOf(before), outputs: { status, outputs } };
  const result = outputsAfterUpdate({ existing, inputs: inputsOf(after), unknown: new Set(unknown) });
  if (result === UNKNOWN) return "all";
  const names = Object.keys(result).filter((name) => result[name] !== "old");
  for (const name of ["status", "time", "group"]) assert.ok(names.includes(name), `${name} is promised`);
  return names.filter((name) => !["status", "time", "group"].includes(name)).join();
}

describe("the outputs of a stack that an update may change", () => {
  const subnet = { type: "OS::Neutron::Subnet" };
  for (const [what, edit, expected, options] of [
    ["nothing", () => undefined, ""],
    ["a port", (p) => (p.template.resources.port.properties.name = "p"), "port,address"],
    ["a parameter that a resource uses", (p) => (p.parameters.name = "m"), "net,port,address"],
    ["a parameter behind two conditions", (p) => (p.parameters.size = 9), "chosen"],
    ["a parameter's declaration", (p) => (p.template.parameters.size.default = 2), "chosen"],
    ["a parameter in the environment", (p) => (p.environment.parameters = { size: 2 }), "chosen"],
    ["a condition", (p) => (p.template.conditions.big = true), "chosen"],
    ["an output's condition", (p) => (p.template.outputs.net.condition = "big"), "net"],
    ["the list of outputs", (p) => (p.template.outputs.more = { value: 1 }), "more"],
    ["a file", (p) => (p.text = "other"), "file"],
    ["a nested resource", (p) => (p.nested.resources.b = value("c")), "innerB"],
    ["a default of a nested template", (p) => (p.environment.parameter_defaults.shared = "t"), "innerA"],
    [
      "what a nested stack is given",
      (p) => (p.template.resources.inner.properties = {}),
      "address,innerA,innerB",
    ],
    ["the subnets", (p) => (p.template.resources.subnet = subnet), "address"],
    ["the subnets of a nested stack", (p) => (p.nested.resources.subnet = subnet), "address"],
    ["the registry", (p) => (p.environment.resource_registry = {}), "all"],
    ["parameters not known yet", () => undefined, "net,port,address,chosen", { unknown: ["parameters"] }],
    ["a template not known yet", () => undefined, "all", { unknown: ["template"] }],
    ["a failed stack", () => undefined, "all", { status: "CHECK_FAILED" }],
    [
      "nothing, where a port is always replaced",
      () => undefined,
      "port,address",
      { always: (p) => (p.template.resources.port.properties.replacement_policy = "REPLACE_ALWAYS") },
    ],
  ]) {
    it(`are "${expected}" after a change to ${what}`, () =>
      assert.equal(unknownAfter(edit, options), expected));
  }
});
