import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { GlanceImportedImage } from "../../../sdk";
import { keepsTheContract } from "../../support/contract";
import { digestOf, rawImage, useImageServer } from "../../support/images";
import { must } from "../../support/openstack";
import { idsNamed, imageOf, patch, useGlance } from "./glance";

describe("Glance", () => {
  const { publish } = useGlance();
  const outsider = useImageServer();

  keepsTheContract(GlanceImportedImage, () => {
    const [first, second] = [rawImage(), rawImage()];
    const location = publish(first);
    return {
      args: { location, checksum: digestOf(first, "sha512") },
      update: {
        args: { visibility: "private", tags: ["a"], properties: { os_distro: "debian" }, minRamMiB: 64 },
        async assertApplied(id) {
          const { visibility, tags, os_distro, min_ram } = await imageOf(id);
          assert.deepEqual([visibility, tags, os_distro, min_ram], ["private", ["a"], "debian", 64]);
        },
        drift: (id) =>
          patch(id, [
            { op: "replace", path: "/tags", value: [] },
            { op: "add", path: "/os_distro", value: "other" },
          ]),
      },
      // With SHA-256 it goes through this machine, so both ways are held to the contract.
      replacement: { location: publish(second), checksum: digestOf(second) },
      badInput: { args: { visibility: "everyone" }, path: "visibility" },
      secret: (value) => ({
        location: pulumi.interpolate`${location}?token=${value}`,
        properties: { note: value },
      }),
      failure: {
        args: { method: "web-download", location: outsider.publish(first).url },
        reason: /Glance refused to fetch/,
      },
      elsewhere: { args: { cloud: "lab-other" }, env: { OS_CLOUD: "lab-other" } },
      uniqueNames: false,
      service: { idsNamed, remove: (id) => must("image", "DELETE", `/images/${id}`) },
    };
  });
});
