import * as pulumi from "@pulumi/pulumi";
import { HeatRemoteStack, ZunContainer } from "pulumi-private-cloud";

const config = new pulumi.Config();
const password = config.requireSecret("databasePassword");
const network = config.require("network");

// The web is open to everyone, and the database only to the group's own members.
const firewall = new HeatRemoteStack("firewall", {
  template: {
    heat_template_version: "rocky",
    resources: {
      group: {
        type: "OS::Neutron::SecurityGroup",
        properties: {
          rules: [
            { protocol: "icmp" },
            { protocol: "tcp", port_range_min: 80, port_range_max: 80 },
            { protocol: "tcp", port_range_min: 3306, port_range_max: 3306, remote_mode: "remote_group_id" },
          ],
        },
      },
    },
    outputs: { group: { value: { get_resource: "group" } } },
  },
});

const group = pulumi.interpolate`${firewall.outputs.group}`;
const placement = { networks: [{ network }], securityGroups: [group], running: true };

const database = new ZunContainer("database", {
  ...placement,
  image: config.require("databaseImage"),
  environment: {
    MYSQL_DATABASE: "wordpress",
    MYSQL_USER: "wordpress",
    MYSQL_PASSWORD: password,
    MYSQL_RANDOM_ROOT_PASSWORD: true,
  },
});

const blog = new ZunContainer("blog", {
  ...placement,
  image: config.require("blogImage"),
  // When the blog is replaced, the new container gets the same address.
  floatingIp: { pool: config.require("externalNetwork") },
  environment: {
    WORDPRESS_DB_HOST: database.ipAddress.apply(String),
    WORDPRESS_DB_USER: "wordpress",
    WORDPRESS_DB_PASSWORD: password,
  },
});

export const url = pulumi.interpolate`http://${blog.floatingIpAddress}`;
