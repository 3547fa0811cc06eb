// Every resource, with a secret wherever one fits. The test says in STAGE which run this is.
const { secret } = require("@pulumi/pulumi");
const cloud = require("pulumi-private-cloud");

const { marker, name, logins, urls, minionKey, vncPassword, cidr, rootDisk } = JSON.parse(process.env.GIVEN);
const stage = process.env.STAGE;
const isBad = stage === "bad input";
const word = secret(stage === "failing update" || stage === "replace" ? `${marker}-2` : marker);
const ifBad = (inputs) => (isBad ? inputs : {});

// Credentials are given as plain text, since they must be kept secret without being marked.
const unused = ["apiKey", "clientSecret", "accessToken", "clientKey"].map((setting) => [setting, marker]);
const login = { ...logins.password, ...ifBad(Object.fromEntries(unused)) };

new cloud.GlanceImportedImage(`${name}-image`, {
  cloud: logins.applicationCredential,
  location: secret(isBad ? `${urls.plain}-missing?a=1` : urls.plain),
  checksum: urls.signedSums,
  properties: { note: word },
});

const number = {
  type: "OS::Heat::Value",
  properties: { type: "number", value: { get_attr: ["echo", "output"] } },
};
const stack = new cloud.HeatRemoteStack(`${name}-stack`, {
  cloud: login,
  template: {
    heat_template_version: "2021-04-16",
    parameters: { word: { type: "string" }, other: { type: "string" } },
    resources: {
      echo: { type: "OS::Heat::TestResource", properties: { value: { get_param: "word" } } },
      // Heat quotes the value that is no number.
      ...(stage === "failing update" && { number }),
    },
    outputs: { all: { value: [{ get_param: "word" }, { get_param: "other" }, { get_file: "note.txt" }] } },
  },
  parameters: { word },
  environment: { parameter_defaults: { other: word } },
  files: { "note.txt": word },
  ...ifBad({ timeoutMinutes: word }),
});

new cloud.HeatStackSnapshot(`${name}-snapshot`, { stack, cloud: logins.token });

const container = new cloud.ZunContainer(`${name}-container`, {
  cloud: login,
  image: "nginx",
  cpu: 0.1,
  memoryMiB: 16,
  networks: [{ network: "private" }],
  command: ["serve", secret(marker)],
  environment: { PASSWORD: secret(marker) },
  ...ifBad({ imagePullPolicy: word }),
});

const server = new cloud.NovaServer(`${name}-server`, {
  cloud: login,
  image: "base",
  flavor: isBad ? word : "tiny",
  networks: [{ network: "private" }],
  adminPassword: marker,
  userData: { password: secret(marker) },
  files: [{ path: "/etc/token", content: secret(marker) }],
  metadata: { token: word },
});

new cloud.LibvirtVolume(`${name}-volume`, { sizeGiB: isBad ? word : 0.01 });

new cloud.LibvirtNetwork(
  `${name}-network`,
  { mode: isBad ? word : "isolated", cidr, dnsDomain: secret(`${marker}.test`) },
  { deleteBeforeReplace: true },
);

const stopped = { type: "qemu", memoryMiB: 64, running: false, autostart: false };

const vm = new cloud.LibvirtDomain(`${name}-vm`, {
  ...stopped,
  disks: [{ name: "system", image: urls.withPassword }],
  vnc: { password: vncPassword },
  seed: "cloud-init",
  files: [{ path: "/etc/token", content: word, ...ifBad({ mode: word }) }],
  saltMinion: { master: "salt.test", privateKey: minionKey, config: { token: word } },
  cloudInit: { userData: secret(`#cloud-config\npassword: ${marker}\n`) },
});

// This seed is the one that runs other programs and makes temporary files.
new cloud.LibvirtDomain(`${name}-edited`, {
  ...stopped,
  disks: [{ name: "system", image: rootDisk }],
  seed: "qemu-nbd",
  files: [{ path: "/etc/token", content: secret(marker) }],
});

exports.fromServices = [
  stack.outputs,
  server.adminPassword,
  server.connection,
  container.addresses,
  vm.connection,
];
