import assert from "node:assert/strict";
import fc from "fast-check";
import { xdr } from "../../../provider/libvirt/rpc";
import { ProtocolError } from "../../../provider/libvirt/rpc/errors";
import { Deframer, encodeHeader, MAX_MESSAGE_BYTES } from "../../../provider/libvirt/rpc/framing";

const text = fc.string({ unit: "binary" }).filter((value) => !value.includes("\0"));
const word = fc.nat(2 ** 32 - 1);
const bytes = fc.uint8Array({ maxLength: 100, size: "max" }).map((array) => Buffer.from(array));

/** A random type, with the values that it can hold. */
const { type } = fc.letrec((tie) => ({
  type: fc.oneof({ maxDepth: 3 }, tie("plain"), tie("array"), tie("struct")),
  plain: fc.constantFrom(
    { codec: xdr.int, values: fc.integer() },
    { codec: xdr.uint, values: word },
    { codec: xdr.bool, values: fc.boolean() },
    { codec: xdr.uhyper, values: fc.maxSafeNat() },
    { codec: xdr.uuid, values: fc.uuid() },
    { codec: xdr.string, values: text },
    { codec: xdr.optional(xdr.string), values: fc.option(text, { nil: undefined }) },
  ),
  array: tie("type").map(({ codec, values }) => ({
    codec: xdr.array(codec),
    values: fc.array(values, { maxLength: 4 }),
  })),
  struct: fc.tuple(tie("type"), tie("type")).map(([a, b]) => ({
    codec: xdr.struct({ a: a.codec, b: b.codec }),
    values: fc.tuple(a.values, b.values).map(([a, b]) => ({ a, b })),
  })),
}));
const typedValue = type.chain(({ codec, values }) => values.map((value) => ({ codec, value })));

describe("XDR", () => {
  it("writes the bytes that RFC 4506 gives", () => {
    const codec = xdr.struct({
      a: xdr.int,
      b: xdr.string,
      c: xdr.optional(xdr.uhyper),
      d: xdr.array(xdr.bool),
    });
    const expected = "fffffffe 00000005 6162 63c3a9 000000 00000001 0000000100000002 00000001 00000001";
    assert.equal(
      xdr.encode(codec, { a: -2, b: "abcé", c: 2 ** 32 + 2, d: [true] }).toString("hex"),
      expected.replaceAll(" ", ""),
    );
  });

  it("reads back any value of any type, in whole words", () => {
    fc.assert(
      fc.property(typedValue, ({ codec, value }) => {
        const encoded = xdr.encode(codec, value);
        assert.equal(encoded.length % 4, 0);
        assert.deepEqual(xdr.decode(codec, encoded), value);
      }),
    );
  });

  it("calls any value truncated that lacks even one byte", () => {
    fc.assert(
      fc.property(typedValue, fc.nat(), ({ codec, value }, cut) => {
        const encoded = xdr.encode(codec, value);
        assert.throws(
          () => xdr.decode(codec, encoded.subarray(0, cut % encoded.length)),
          /cannot be read: it is truncated/,
        );
      }),
    );
  });

  it("meets a corrupted value with a value or a protocol error, and nothing else", () => {
    fc.assert(
      fc.property(typedValue, fc.nat(), bytes, ({ codec, value }, at, noise) => {
        const encoded = xdr.encode(codec, value);
        noise.copy(encoded, at % encoded.length);
        try {
          xdr.decode(codec, encoded);
        } catch (error) {
          assert.ok(error instanceof ProtocolError, error);
        }
      }),
      { numRuns: 300 },
    );
  });

  it("refuses an oversized string or list from its length alone", () => {
    const huge = Buffer.from("ffffffff", "hex");
    assert.throws(() => xdr.decode(xdr.string, huge), /a string of 4294967295 bytes, over 4 MiB/);
    assert.throws(() => xdr.decode(xdr.array(xdr.int), huge), /a list of 4294967295, over 65536/);
  });

  it("sends nothing that the daemon would read as something else", () => {
    assert.throws(() => xdr.encode(xdr.string, "web\0-2"), /NUL/);
    assert.throws(() => xdr.encode(xdr.string, "x".repeat(4 * 2 ** 20 + 1)), /at most 4 MiB/);
    assert.throws(() => xdr.encode(xdr.uuid, "6c61622d"), /not a UUID/);
  });
});

describe("libvirt's framing", () => {
  const message = fc
    .tuple(word, word, word, word, word, bytes)
    .map(([program, procedure, type, serial, status, payload]) => ({
      program,
      procedure,
      type,
      serial,
      status,
      payload,
    }));
  const framed = (one) => Buffer.concat([encodeHeader(one, one.payload.length), one.payload]);

  it("yields the same messages however the bytes are cut", () => {
    fc.assert(
      fc.property(fc.array(message), fc.array(fc.nat(60), { size: "large" }), (messages, lengths) => {
        const deframer = new Deframer();
        let rest = Buffer.concat(messages.map(framed));
        const read = [...lengths, Infinity].flatMap((length) => {
          const chunk = rest.subarray(0, length);
          rest = rest.subarray(length);
          return deframer.push(chunk);
        });
        assert.deepEqual([read, deframer.truncation], [messages, undefined]);
      }),
    );
  });

  it("yields nothing of a message that is cut short, and says so", () => {
    fc.assert(
      fc.property(message, fc.nat(), (one, cut) => {
        const [deframer, length] = [new Deframer(), 1 + (cut % (framed(one).length - 1))];
        assert.deepEqual(deframer.push(framed(one).subarray(0, length)), []);
        assert.equal(deframer.truncation, `a message was truncated after ${length} of its bytes`);
      }),
    );
  });

  it("refuses any impossible length from its first four bytes", () => {
    fc.assert(
      fc.property(
        fc.oneof(fc.nat(27), fc.integer({ min: MAX_MESSAGE_BYTES + 1, max: 2 ** 32 - 1 })),
        (length) => {
          assert.throws(() => new Deframer().push(xdr.encode(xdr.uint, length)), ProtocolError);
        },
      ),
    );
    assert.throws(
      () => new Deframer().push(xdr.encode(xdr.uint, MAX_MESSAGE_BYTES + 1)),
      /over the limit of 32 MiB/,
    );
  });

  it("recognises the text of a login script", () => {
    assert.throws(
      () => new Deframer().push(Buffer.from("Welcome to kvm1\n")),
      /a login script there prints something/,
    );
  });
});
