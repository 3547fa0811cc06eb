import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { uniqueName } from "../scratch";
import { assertNoTrace } from "../wire";
import type { Suite } from ".";

/** A secret input, however it is given. */
export function keepsSecrets({ contract, lacks, newSubject, args, live }: Suite) {
  if (!lacks.includes("secret")) {
    it("keeps a secret out of state, messages and the journal", async () => {
      const subject = newSubject();
      const marker = uniqueName("hush-hush");
      const secret = args(contract().secret!(pulumi.secret(marker)));
      await assert.rejects(subject.preview({ ...secret, ...contract().badInput.args }));
      subject.engineIsAlive = false;
      await assert.rejects(subject.up(secret), /stopped answering/);
      for (const file of readdirSync(subject.journalDir)) {
        assertNoTrace(marker, readFileSync(join(subject.journalDir, file), "utf8"));
      }
      subject.engineIsAlive = true;
      await subject.up(secret);
      assert.deepEqual(await live(subject), [subject.id]);
      assert.match(JSON.stringify(subject.outputs), new RegExp(marker));
      assert.equal(await subject.refresh(), "same");

      const carriers = contract().secret!(pulumi.secret(marker));
      const add = ({ props, opts }) => ({ props: { ...props, ...carriers }, opts });
      const placeholder = args(contract().secret!(pulumi.output("a-placeholder")));
      const ignoreChanges = Object.keys(carriers);
      // Another timeout each time has the provider write the state again.
      await subject.up(args(), { transformations: [add], customTimeouts: { delete: "7m" } });
      await subject.up(placeholder, { ignoreChanges, customTimeouts: { delete: "8m" } });
      await subject.up(args(), { ignoreChanges, customTimeouts: { delete: "9m" } });
      assert.match(JSON.stringify(subject.outputs), new RegExp(marker));
      await subject.destroy();
      assertNoTrace(marker, subject.transcript);
    });
  }
}
