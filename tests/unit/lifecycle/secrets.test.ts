import assert from "node:assert/strict";
import fc from "fast-check";
import { Redactor } from "../../../provider/lifecycle/redactor";

function redact(secret: unknown, message: string) {
  const redactor = new Redactor();
  redactor.hide(secret);
  return redactor.redact(message);
}

describe("redaction", () => {
  it("hides a secret however a service quotes it", () => {
    const quotings = [
      String,
      JSON.stringify,
      encodeURIComponent,
      (text) => Buffer.from(text).toString("base64"),
    ];
    const secrets = fc.string({ minLength: 4, unit: "grapheme" }).filter((text) => text.trim() !== "");
    fc.assert(
      fc.property(secrets, fc.constantFrom(...quotings), (secret, quote) => {
        assert.match(redact({ deep: [secret] }, `«${quote(secret)}»`), /^«"?\[secret\]"?»$/);
      }),
      { seed: 1 },
    );
  });

  it("hides one line of a longer text", () => {
    assert.equal(redact("users:\n  password: hunter2\n", "near password: hunter2"), "near [secret]");
  });

  it("hides all of two secrets that overlap", () => {
    assert.equal(redact(["abcdef", "defghi"], "<abcdefghi>"), "<[secret]>");
  });

  it("hides a short secret only as a word of its own", () => {
    assert.equal(redact("on", "connection is on"), "connection is [secret]");
  });
});
