import assert from "node:assert/strict";
import { behindProxy } from "../../support/behind-proxy";
import { useGpg } from "../../support/gpg";
import { digestOf } from "../../support/images";
import { assertHolds, imageOf } from "./glance";
import { useTracking } from "./tracking";

describe("a Glance image that tracks its publisher", () => {
  const { publish, newSubject, tracking } = useTracking();
  const { newKey, armoredKey, sign } = useGpg();

  it("previews a new image when the checksum file changes, and only then", async () => {
    const { subject, args, release, assertLeft } = tracking({}, "sha512");
    await subject.up(args);
    assert.equal((await subject.preview(args)).step, "same");
    const { bytes } = release();
    assert.equal((await subject.preview({ ...args, track: false })).step, "update");
    const { step, warnings } = await subject.preview(args);
    assert.equal(step, "replace");
    assert.match(
      warnings,
      new RegExp(`There is a new image.*${digestOf(bytes, "sha512")}\\.\n.*${subject.id}\\) will be deleted`),
    );
    await behindProxy(
      (call) => (call.endsWith(".sums") ? [503, {}] : undefined),
      async () => assert.equal((await subject.preview(args)).step, "same"),
    );
    assert.match(subject.warnings, /503.*stays as it is/);
    await subject.up(args);
    await assertHolds(subject.id, bytes);
    await assertLeft(subject.id);
  });

  it("keeps the last ones hidden and dated, fewer when keep is lowered, and none after destroy", async () => {
    const { subject, args, next, assertLeft } = tracking({ keep: 2 });
    const first = await next({ track: undefined, keep: undefined });
    const { name, created_at } = await imageOf(first);
    const second = await next();
    const kept = await imageOf(first);
    assert.deepEqual(
      [kept.name, kept.os_hidden, kept.status],
      [`${name} (${created_at.slice(0, 10)})`, true, "active"],
    );
    const [third, fourth] = [await next(), await next()];
    assert.doesNotMatch(subject.warnings, /with this URN/);
    await assertLeft(second, third, fourth);

    assert.match(
      (await subject.preview({ ...args, keep: 1 })).warnings,
      new RegExp(`^[^\n]*${second}\\) will be deleted[^\n]*$`),
    );
    await assertLeft(second, third, fourth);
    await subject.up({ ...args, keep: 1 });
    await assertLeft(third, fourth);
    const fifth = await next({ keep: 2 }, { replace: true });
    await assertLeft(third, fourth, fifth);
    const sixth = await next({ keep: 1 }, { deleteBeforeReplace: true });
    await assertLeft(fifth, sixth);
    await subject.destroy();
    await assertLeft();
  });

  it("follows only a checksum file that the key has signed", async () => {
    const key = newKey("publisher");
    const { subject, file, args, release } = tracking({});
    const signLatest = ({ bytes }) =>
      publish(sign(`${digestOf(bytes)}  ${file}\n`, key, "--detach-sign"), `${file}.gpg`);
    const signed = { ...args, checksumSignature: { key: armoredKey(key), url: signLatest(release()) } };
    await subject.up(signed);
    const unsigned = release();
    for (const one of [subject, newSubject()])
      await assert.rejects(one.preview(signed), /checksumSignature: .* is not trusted/);
    signLatest(unsigned);
    await subject.up(signed);
    await assertHolds(subject.id, unsigned.bytes);
  });
});
