/** The contract has each resource's leftover listed and removed. This is the rest. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { split } from "shlex";
import { GlanceImportedImage, LibvirtDomain } from "../../../sdk";
import { commandLine, jsonFrom } from "../../support/command-line";
import { domainsNamed, STOPPED, volumesOf } from "../../support/domains";
import { localFile, rawImage } from "../../support/images";
import { labSetting, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";

const leftovers = ({ journalDir }: Subject, status: number, ...words: string[]) =>
  jsonFrom(["leftovers", "--journal", journalDir, ...words], status);

describe("leftovers", () => {
  it("says how to import one, and lists it no more once it is imported", async () => {
    const subject = new Subject(LibvirtDomain);
    await subject.loseResult({ ...STOPPED, disks: [{ sizeGiB: 0.01 }] });
    const [id] = await domainsNamed(subject.name);
    const { stdout, status } = await commandLine(["leftovers", "--journal", subject.journalDir]);
    assert.equal(status, 3);
    assert.match(stdout, new RegExp(`The VM ${id} in .*\n  was made for urn:.*::${subject.name}, in `));

    const adopt = split(/npx pulumi-private-cloud (.*)/.exec(stdout)![1]);
    const [, args] = /(\{\n {4}uri,[^]*?\n {2}\}),\n/.exec((await jsonFrom(adopt)).program)!;
    const renamed = Object.assign(new Subject(LibvirtDomain), { journalDir: subject.journalDir });
    await renamed.up(new Function("uri", `return ${args}`)(labSetting("LIBVIRT_DEFAULT_URI")), {
      import: id,
    });
    assert.deepEqual((await leftovers(subject, 0)).found, []);
    await renamed.destroy();
    assert.deepEqual([await domainsNamed(subject.name), await volumesOf(id)], [[], []]);
  });

  it("asks for the host where its URI was secret", async () => {
    const uri = labSetting("LAB_LIBVIRT_OTHER_URI");
    const [subject, args] = [new Subject(LibvirtDomain), { ...STOPPED, uri: pulumi.secret(uri) }];
    await subject.loseResult(args);
    try {
      const [{ entry, reason }] = (await leftovers(subject, 1)).unchecked;
      assert.match(reason, /Give the --uri or --cloud/);
      assert.ok(!readFileSync(entry, "utf8").includes(uri));
      assert.equal((await leftovers(subject, 3, "--uri", uri)).found.length, 1);
    } finally {
      await subject.up(args);
      await subject.destroy();
    }
  });

  it("finds the object of an entry that the first release wrote", async () => {
    const [subject, args] = [
      new Subject(GlanceImportedImage, uniqueName("left")),
      { location: localFile(rawImage(2 ** 20)) },
    ];
    await subject.loseResult(args);
    const file = join(subject.journalDir, readdirSync(subject.journalDir)[0]);
    const { resource, reported, ...old } = JSON.parse(readFileSync(file, "utf8"));
    writeFileSync(file, JSON.stringify(old));
    const { found } = await leftovers(subject, 3, "--cloud", "lab");
    await subject.up(args);
    const { id } = subject;
    await subject.destroy();
    assert.deepEqual(
      found.map((one) => [one.kind, one.id]),
      [["image", id]],
    );
  });
});
