import * as pulumi from "@pulumi/pulumi";
import { GlanceImportedImage, HeatRemoteStack, LibvirtDomain, ZunContainer } from "pulumi-private-cloud";

// The lab serves a Debian cloud image here. Outside the lab, use the URLs of any cloud image.
const files = process.env.LAB_FILES_URL;
const debian = { location: `${files}/guest.qcow2`, checksum: `${files}/SHA256SUMS` };

const image = new GlanceImportedImage("debian", { ...debian, tags: ["quickstart"] });

const backend = new HeatRemoteStack("backend", {
  template: `
    heat_template_version: 2021-04-16
    parameters:
      image: { type: string }
      role: { type: string }
    resources:
      server:
        type: OS::Nova::Server
        properties:
          image: { get_param: image }
          flavor: tiny
          networks: [{ network: private }]
          user_data_format: RAW
          metadata: { role: { get_param: role } }
    outputs:
      address:
        value: { get_attr: [server, first_address] }
  `,
  parameters: { image: image.id, role: "api" },
});
const address = pulumi.interpolate`${backend.outputs.address}`;

const vm = new LibvirtDomain("client", {
  memoryMiB: 512,
  disks: [{ name: "system", image: debian.location, checksum: debian.checksum, sizeGiB: 4 }],
  nics: [{ network: "default" }],
  cloudInit: {
    userData: { write_files: [{ path: "/etc/backend", content: pulumi.interpolate`${address}\n` }] },
  },
  waitFor: "address",
});

const page = pulumi.interpolate`Hello from a container in Zun.
The server at ${address} was made by Heat, from the image ${image.id}.
The VM at ${vm.ipAddress} runs under libvirt.
`;

// The lab's image serves the folder /www on port 80.
const proxy = new ZunContainer("proxy", {
  image: process.env.LAB_CONTAINER_IMAGE!,
  memoryMiB: 128,
  environment: { BACKEND: address },
  files: [{ path: "/www/index.html", content: page }],
  networks: [{ network: "private" }],
});

export const url = pulumi.interpolate`http://${proxy.ipAddress}/`;
export const imageId = image.id;
export const backendAddress = address;
export const proxyAddresses = proxy.addresses;
export const vmAddress = vm.ipAddress;
