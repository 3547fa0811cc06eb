/** An image that tracks a publisher, whose builds the test makes. */
import assert from "node:assert/strict";
import { digestOf, rawImage } from "../../support/images";
import { uniqueName } from "../../support/scratch";
import type { Options } from "../../support/subject";
import { everyIdNamed, useGlance } from "./glance";

export function useTracking() {
  const { publish, newSubject } = useGlance();

  function tracking(given: object, algorithm = "sha256") {
    const [subject, file] = [newSubject(), uniqueName("latest")];
    const release = (bytes = rawImage()) => ({
      bytes,
      location: publish(bytes, file),
      checksum: publish(`${digestOf(bytes, algorithm)}  ${file}\n`, `${file}.sums`),
    });
    const { location, checksum } = release();
    const args = { location, checksum, track: true, ...given };
    /** Publishes a new build, and returns the id that `up` gives it. */
    const next = async (changes = {}, options?: Options) => {
      release();
      await subject.up({ ...args, ...changes }, options);
      return subject.id;
    };
    const assertLeft = async (...ids: string[]) =>
      assert.deepEqual(await everyIdNamed(subject.name), ids.sort());
    return { subject, file, args, release, next, assertLeft };
  }

  return { publish, newSubject, tracking };
}
