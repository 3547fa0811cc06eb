import * as pulumi from "@pulumi/pulumi";
import { GlanceImportedImage, NovaServer } from "pulumi-private-cloud";

const config = new pulumi.Config();

const image = new GlanceImportedImage("system", { location: config.require("image") });

const servers = ["blue", "green"].map(
  (name) =>
    new NovaServer(name, {
      image: image.id,
      flavor: config.require("flavor"),
      networks: [{ network: config.require("network") }],
      floatingIp: { pool: config.require("externalNetwork") },
    }),
);

export const addresses = servers.map((server) => server.ipAddress);
export const passwords = servers.map((server) => server.adminPassword);
