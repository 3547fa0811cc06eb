import assert from "node:assert/strict";
import { extraXmlProblem, parseExtraXml } from "../../../provider/libvirt/domain/xml/extra-input";

const plain = "<description>one\ntwo</description>\n<watchdog model='ib700'/>\n";

const SPELLINGS = {
  "a byte-order mark": `\ufeff${plain}`,
  "CRLF line ends": plain.replaceAll("\n", "\r\n"),
  "an XML declaration": `\ufeff<?xml version="1.0" encoding="UTF-8"?>\n${plain}`,
  "comments and double quotes": `<!-- <name>x</name> -->${plain.replaceAll("'", '"')}`,
  "a whole domain around it": `<domain>${plain.replace(/<watchdog.*/, "<devices>$&</devices>")}</domain>`,
};

describe("extraXml from a file", () => {
  for (const [what, text] of Object.entries(SPELLINGS)) {
    it(`says the same with ${what}`, () => {
      assert.equal(extraXmlProblem(text), undefined);
      assert.deepEqual(parseExtraXml(text), parseExtraXml(plain));
    });
  }

  it("is refused with entities of its own, and the error quotes nothing", () => {
    const problem = extraXmlProblem('<!DOCTYPE a [<!ENTITY hush "x">]><title>&hush;</title>');
    assert.match(problem!, /^is not well-formed XML/);
    assert.doesNotMatch(problem!, /hush/);
  });
});
