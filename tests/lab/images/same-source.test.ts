import assert from "node:assert/strict";
import { STOPPED, useDomains } from "../../support/domains";
import { digestOf, rawImage } from "../../support/images";
import { useGlance } from "../glance/glance";

describe("an image's source", () => {
  const { publish, newSubject } = useGlance();
  const newVm = useDomains();
  const users = {
    "a Glance image": [newSubject, (location, checksum?) => ({ location, checksum })],
    "a VM": [newVm, (image, checksum?) => ({ ...STOPPED, disks: [{ image, checksum }] })],
  } as const;

  for (const [noun, [make, argsFor]] of Object.entries(users)) {
    it(`keeps ${noun} when it is signed again, and replaces it when the query names another file`, async () => {
      const [subject, url] = [make(), publish(rawImage())];
      const signed = (id: number, n: number) =>
        argsFor(`${url}?id=${id}&X-Amz-Date=${n}&X-Amz-Signature=signature-${n}`);
      await subject.up(signed(1, 1));
      assert.equal((await subject.up(signed(1, 2))).step, "update");
      assert.equal(await subject.refresh(), "same");
      assert.equal((await subject.preview(signed(2, 2))).step, "replace");
    });

    it(`keeps ${noun} when it moves with its digest`, async () => {
      const [subject, bytes] = [make(), rawImage()];
      await subject.up(argsFor(publish(bytes), digestOf(bytes)));
      assert.equal((await subject.up(argsFor(publish(bytes), `sha256:${digestOf(bytes)}`))).step, "update");
    });
  }
});
