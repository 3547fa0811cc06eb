import assert from "node:assert/strict";
import * as pulumi from "@pulumi/pulumi";
import { rawImage } from "../../support/images";
import { must } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { assertNoTrace } from "../../support/wire";
import { assertHolds, useGlance } from "./glance";

describe("an image URL that is a Pulumi secret", () => {
  const { publish, urlOf, newSubject } = useGlance();
  const marker = uniqueName("hush-hush");
  const bytes = rawImage();
  let location: string;
  before(() => (location = publish(bytes, marker)));

  it("shows neither its host nor its path, whatever else it has", async () => {
    const missing = urlOf(`${marker}-missing`);
    for (const url of [missing, `${missing}?a=1`, missing.replace("//", "//user:password@")]) {
      const subject = newSubject();
      await assert.rejects(subject.preview({ location: pulumi.secret(url) }), /Cannot fetch \[secret\].*404/);
      assertNoTrace(marker, subject.transcript);
      assertNoTrace(new URL(url).host, subject.transcript);
    }
  });

  it("differs from one that only has a query, whose host and path are shown", async () => {
    await assert.rejects(newSubject().preview({ location: urlOf("missing?a=1") }), /http:.*\/missing\?…/);
  });

  it("is not handed to Glance by auto", async () => {
    const subject = newSubject();
    await subject.up({ location: pulumi.secret(location) });
    await assertHolds(subject.id, bytes);
    assert.deepEqual((await must("image", "GET", `/images/${subject.id}/tasks`)).tasks, []);
  });

  it("draws a warning in the preview where the method hands it over", async () => {
    const warningsFor = async (url) =>
      (await newSubject().preview({ location: url, method: "web-download" })).warnings;
    assert.match(await warningsFor(pulumi.secret(location)), /Glance keeps it in a task/);
    assert.equal(await warningsFor(location), "");
  });
});
