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

  const hex = (code: number, digits: number) => code.toString(16).padStart(digits, "0");
  const ESCAPES = {
    none: String,
    json: (text) => JSON.stringify(text).slice(1, -1),
    asciiJson: (text) => ESCAPES.json(text).replace(/[^ -~]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`),
    python: (text) =>
      text.replace(/['\\]/g, "\\$&").replace(/[^ -~]/gu, (one) => {
        const code = one.codePointAt(0);
        return code < 256 ? `\\x${hex(code, 2)}` : code < 65536 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
      }),
    pythonBytes: (text) => ESCAPES.python(Buffer.from(text).toString("latin1")),
    yaml: (text) => text.replaceAll("'", "''").replaceAll("\n", "\n\n    "),
    url: encodeURIComponent,
    query: (text) => new URLSearchParams({ q: text }).toString().slice(2),
    html: (text) =>
      text
        .replaceAll("&", "&amp;")
        .replaceAll("<", "&lt;")
        .replaceAll("'", "&#x27;")
        .replace(/[^\0-~]/gu, (one) => `&#${one.codePointAt(0)};`),
  };

  it("hides a secret that is escaped twice, cut short, or has its middle left out", () => {
    const parts = ["Zq7", "Kx9", "Wv3", "Jy5", "Qz8", "Xk2", "Vw4", "Yj6"];
    const separators = fc.array(fc.constantFrom(..."'\"\n é€😀<&/"), { minLength: 8, maxLength: 8 });
    const escape = fc.constantFrom(...Object.keys(ESCAPES));
    const cut = fc.constantFrom("whole", "start", "end", "both ends");
    fc.assert(
      fc.property(
        separators,
        escape,
        escape,
        cut,
        fc.integer({ min: 3, max: 5 }),
        (between, a, b, kept, at) => {
          const secret = parts.map((part, index) => part + between[index]).join("") + "end";
          const quoted = ESCAPES[b](ESCAPES[a](secret));
          const [start, end] = [quoted.split(parts[at])[0], quoted.split(parts[at])[1]];
          const shown = { whole: quoted, start, end: `...${end}`, "both ends": `${start}...${end}` }[kept];
          const redacted = redact(secret, `Value (${shown}) is not valid`);
          assert.match(redacted, /^Value \(.*\) is not valid$/s);
          assert.deepEqual(
            parts.filter((part) => redacted.includes(part)),
            [],
            redacted,
          );
        },
      ),
      { seed: 1, numRuns: 200 },
    );
  });

  it("hides a few characters of a secret where the cut can be seen", () => {
    assert.equal(redact("correct horse battery", "got 'corre...ttery'"), "got '[secret]...[secret]'");
    assert.equal(redact("correct horse battery", "got 'correct hor"), "got '[secret]");
  });

  it("finds a part of 10 MB of user data, and leaves the words that it shares with a message", () => {
    const words =
      "# The server could not be created, so check the password and the network of this instance\n";
    const userData = `${words}${"- echo some more text for a line of the script\n".repeat(220_000)}key=a81Kd02mZx7Qp4\n${words}`;
    const message =
      "The server is in ERROR: the network could not be found. Check the password of this user.";
    assert.equal(redact(userData, `${message} Near Kd02mZx7Qp4.`), `${message} Near [secret].`);
  });

  it("leaves the host and path of a URL whose credentials are the secret", () => {
    const url = "https://images.example.org/releases/12/debian-12-generic.qcow2";
    assert.equal(
      redact(`${url}?sig=a81Kd02mZx7Qp4`, `${url}?sig=a81Kd0... failed`),
      `${url}[secret]... failed`,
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
